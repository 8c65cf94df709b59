#include "ingest/fetch/postgres_copy.h"

#include <arrow/util/decimal.h>
#include <arrow/util/endian.h>

#include <bit>
#include <cstring>

#include "base/error.h"

namespace skipstone::ingest {
namespace {

using iceberg::TypeId;

constexpr size_t kSignatureAndFlagsBytes = 15;
constexpr int64_t kEpochDays = 10'957;  // PostgreSQL counts from 2000-01-01
constexpr uint16_t kNegativeNumeric = 0x4000;
constexpr int kDigitsInGroup = 4;

class Input {
 public:
  explicit Input(std::string_view bytes) : rest_(bytes) {}

  std::string_view take(size_t count) {
    if (count > rest_.size()) fail(ErrorKind::kIo, "PostgreSQL sent a row that is cut short");
    const std::string_view taken(rest_.data(), count);
    rest_.remove_prefix(count);
    return taken;
  }
  template <typename T>
  T take() {
    T value;
    std::memcpy(&value, take(sizeof value).data(), sizeof value);
    return arrow::bit_util::FromBigEndian(value);
  }

 private:
  std::string_view rest_;
};

Int128 power_of_ten(int exponent) {
  const arrow::BasicDecimal128& power = arrow::BasicDecimal128::GetScaleMultiplier(exponent);
  return (Int128{power.high_bits()} << 64) | power.low_bits();
}

// Groups of four digits, of which the first is worth 10000 to the power of the weight.
void add_numeric(Input in, ColumnSink& column) {
  const int groups = in.take<uint16_t>();
  const int weight = in.take<int16_t>();
  const auto sign = in.take<uint16_t>();
  in.take<uint16_t>();
  if (sign != 0 && sign != kNegativeNumeric) column.refuse("NaN or infinity");
  const iceberg::Type& type = column.type();
  Int128 unscaled = 0;
  for (int i = 0; i < groups; ++i) {
    int digits = in.take<uint16_t>();
    if (digits == 0) continue;
    int exponent = kDigitsInGroup * (weight - i) + type.scale;
    for (; exponent < 0; ++exponent, digits /= 10) {
      if (digits % 10 != 0)
        column.refuse(fmt::format("a number with more than {} decimal places", type.scale));
    }
    const int room = type.precision - exponent;
    if (room <= 0 || (room < kDigitsInGroup && digits >= power_of_ten(room))) {
      column.refuse(fmt::format("a number with more than {} whole digits", type.precision - type.scale));
    }
    unscaled += digits * power_of_ten(exponent);
  }
  column.add_decimal(sign == 0 ? unscaled : -unscaled);
}

void add_field(Input& in, ColumnSink& column);

void add_array(Input in, ColumnSink& column) {
  const auto dimensions = in.take<int32_t>();
  if (dimensions > 1) column.refuse("an array of several dimensions");
  in.take<int64_t>();  // whether it holds a NULL, and its elements' type
  ColumnSink& elements = column.add_list();
  if (dimensions == 0) return;
  const auto length = in.take<int32_t>();
  if (in.take<int32_t>() != 1) column.refuse("an array whose first index is not 1");
  for (int32_t i = 0; i < length; ++i) add_field(in, elements);
}

void add_value(std::string_view bytes, ColumnSink& column) {
  Input in(bytes);
  switch (column.type().id) {
    case TypeId::kBoolean:
      return column.add_integer(in.take<int8_t>());
    case TypeId::kInt:
    case TypeId::kLong:
      if (bytes.size() == sizeof(int64_t)) return column.add_integer(in.take<int64_t>());
      return column.add_integer(bytes.size() == sizeof(int32_t) ? in.take<int32_t>() : in.take<int16_t>());
    case TypeId::kFloat:
    case TypeId::kDouble:
      if (bytes.size() == sizeof(float)) return column.add_real(std::bit_cast<float>(in.take<uint32_t>()));
      return column.add_real(std::bit_cast<double>(in.take<uint64_t>()));
    case TypeId::kDecimal:
      return add_numeric(in, column);
    case TypeId::kDate: {
      const auto days = in.take<int32_t>();
      if (days == INT32_MIN || days == INT32_MAX) column.refuse("infinity");
      return column.add_integer(days + kEpochDays);
    }
    case TypeId::kTime: {
      const auto micros = in.take<int64_t>();
      if (micros == kMicrosPerDay) column.refuse("24:00:00");
      return column.add_integer(micros);
    }
    case TypeId::kTimestamp:
    case TypeId::kTimestampTz: {
      auto micros = in.take<int64_t>();
      if (micros == INT64_MIN || __builtin_add_overflow(micros, kEpochDays * kMicrosPerDay, &micros)) {
        column.refuse("infinity, or a time past the year 294246,");
      }
      return column.add_integer(micros);
    }
    case TypeId::kList:
      return add_array(in, column);
    default:
      return column.add_bytes(bytes);
  }
}

void add_field(Input& in, ColumnSink& column) {
  const auto length = in.take<int32_t>();
  if (length < 0) return column.add_null();
  if (column.is_direct()) return add_value(in.take(length), column);
  column.add_text(in.take(length));
}

}  // namespace

void decode_copy_message(std::string_view message, bool is_first, RowSink& sink) {
  Input in(message);
  if (is_first) {
    in.take(kSignatureAndFlagsBytes);
    in.take(in.take<uint32_t>());
  }
  if (in.take<int16_t>() < 0) return;  // the trailer
  for (ColumnSink& column : sink.columns()) add_field(in, column);
  sink.end_row(message.size());
}

}  // namespace skipstone::ingest
