#include "iceberg/types/single_value.h"

#include <arrow/api.h>
#include <arrow/util/decimal.h>
#include <arrow/util/string.h>

#include <bit>
#include <cmath>

#include "base/error.h"
#include "base/text.h"
#include "iceberg/types/arrow_schema.h"
#include "iceberg/types/calendar.h"

namespace skipstone::iceberg {
namespace {

static_assert(std::endian::native == std::endian::little);

template <typename T>
std::string bytes_of(T value) {
  return {reinterpret_cast<const char*>(&value), sizeof(T)};
}

template <typename T>
T load(std::string_view bytes) {
  T value{};
  bytes.copy(reinterpret_cast<char*>(&value), sizeof(T));
  return value;
}

std::string encode_decimal(Int128 unscaled) {
  int size = 1;
  while (size < 16 && unscaled >> (8 * size - 1) != unscaled >> 127) ++size;
  std::string bytes;
  while (size-- > 0) bytes.push_back(static_cast<char>(unscaled >> (8 * size)));
  return bytes;
}

Value decode_decimal(std::string_view bytes) {
  if (bytes.empty() || bytes.size() > 16) return {};
  unsigned __int128 bits = (bytes[0] & 0x80) != 0 ? -1 : 0;
  for (const char byte : bytes) bits = bits << 8 | static_cast<uint8_t>(byte);
  return Value::decimal(static_cast<Int128>(bits));
}

Value midnight_of(int64_t days, const Type& type) {
  int64_t ticks = 0;
  if (__builtin_mul_overflow(days, kSecondsPerDay * ticks_per_second(type), &ticks)) return {};
  return Value::integer(ticks);
}

std::string format_date(int64_t days) {
  const CivilDate date = civil_date(days);
  return fmt::format("{}{:04}-{:02}-{:02}", date.year < 0 ? "-" : "", std::abs(date.year), date.month,
                     date.day);
}

std::string format_time(int64_t ticks, const Type& type, bool whole_fraction) {
  const int64_t unit = ticks_per_second(type);
  const int64_t seconds = ticks / unit;
  std::string text = fmt::format("{:02}:{:02}:{:02}.{:0{}}", seconds / 3600, seconds / 60 % 60, seconds % 60,
                                 ticks % unit, unit == 1'000'000 ? 6 : 9);
  if (whole_fraction) return text;
  text.erase(text.find_last_not_of('0') + 1);
  if (text.back() == '.') text.pop_back();
  return text;
}

std::string format_timestamp(int64_t ticks, const Type& type, bool iso) {
  const int64_t day = kSecondsPerDay * ticks_per_second(type);
  const bool zoned = type.id == TypeId::kTimestampTz || type.id == TypeId::kTimestampTzNs;
  const std::string_view offset = iso ? "+00:00" : "+00";
  return fmt::format("{}{}{}{}", format_date(floor_div(ticks, day)), iso ? 'T' : ' ',
                     format_time(floor_mod(ticks, day), type, iso), zoned ? offset : "");
}

std::string format_decimal(Int128 unscaled, int scale) {
  const auto bits = static_cast<unsigned __int128>(unscaled);
  std::string digits = fmt::format("{:0{}}", unscaled < 0 ? -bits : bits, scale + 1);
  if (scale > 0) digits.insert(digits.size() - scale, ".");
  return unscaled < 0 ? "-" + digits : digits;
}

std::string to_hex(std::string_view bytes) { return to_lower(arrow::HexEncode(bytes)); }

Value from_hex(std::string_view text) {
  std::string bytes(text.size() / 2, '\0');
  const std::string upper = arrow::internal::AsciiToUpper(text);
  if (text.size() % 2 != 0 || !arrow::ParseHexValues(upper, reinterpret_cast<uint8_t*>(bytes.data())).ok()) {
    return {};
  }
  return Value::bytes(std::move(bytes));
}

std::string format_uuid(std::string_view bytes) {
  std::string text = to_hex(bytes);
  if (bytes.size() != 16) return text;
  for (const size_t position : {8, 13, 18, 23}) text.insert(position, "-");
  return text;
}

std::string format_blob(std::string_view bytes) {
  std::string text;
  for (const char byte : bytes) {
    const bool plain = byte >= ' ' && byte <= '~' && byte != '\\' && byte != '\'' && byte != '"';
    text += plain ? std::string(1, byte) : fmt::format("\\x{:02X}", static_cast<uint8_t>(byte));
  }
  return text;
}

Value parse_decimal(std::string_view text, const Type& type) {
  arrow::Decimal128 parsed;
  int32_t precision = 0;
  int32_t scale = 0;
  if (!arrow::Decimal128::FromString(text, &parsed, &precision, &scale).ok()) return {};
  if (precision > 38 || scale < 0 || scale > 38) return {};
  const arrow::Result<arrow::Decimal128> rescaled = parsed.Rescale(scale, type.scale);
  if (!rescaled.ok() || !rescaled->FitsInPrecision(type.precision)) return {};
  return Value::decimal(static_cast<Int128>(rescaled->high_bits()) << 64 | rescaled->low_bits());
}

}  // namespace

std::string encode_value(const Value& value, const Type& type) {
  switch (type.id) {
    case TypeId::kBoolean:
      return bytes_of<uint8_t>(value.as_integer() != 0 ? 1 : 0);
    case TypeId::kInt:
    case TypeId::kDate:
      return bytes_of(static_cast<int32_t>(value.as_integer()));
    case TypeId::kFloat:
      return bytes_of(static_cast<float>(value.as_real()));
    case TypeId::kDouble:
      return bytes_of(value.as_real());
    case TypeId::kDecimal:
      return encode_decimal(value.as_decimal());
    default:
      return type.value_kind() == Value::Kind::kBytes ? value.as_bytes() : bytes_of(value.as_integer());
  }
}

Value decode_value(std::string_view bytes, const Type& type) {
  const size_t size = bytes.size();
  switch (type.id) {
    case TypeId::kBoolean:
      return size == 1 ? Value::integer(bytes[0] != 0 ? 1 : 0) : Value();
    // A snapshot may be read in a schema from before a promotion, so the wider form is accepted too.
    case TypeId::kInt:
    case TypeId::kLong:
      if (size == 4) return Value::integer(load<int32_t>(bytes));
      return size == 8 ? Value::integer(load<int64_t>(bytes)) : Value();
    case TypeId::kFloat:
    case TypeId::kDouble:
      if (size == 4) return Value::real(load<float>(bytes));
      return size == 8 ? Value::real(load<double>(bytes)) : Value();
    case TypeId::kDate:
      return size == 4 ? Value::integer(load<int32_t>(bytes)) : Value();
    case TypeId::kTimestamp:
    case TypeId::kTimestampNs:
      if (size == 4) return midnight_of(load<int32_t>(bytes), type);
      [[fallthrough]];
    case TypeId::kTime:
    case TypeId::kTimestampTz:
    case TypeId::kTimestampTzNs:
      return size == 8 ? Value::integer(load<int64_t>(bytes)) : Value();
    case TypeId::kDecimal:
      return decode_decimal(bytes);
    case TypeId::kUuid:
      return size == 16 ? Value::bytes(std::string(bytes)) : Value();
    default:
      return type.is_nested() ? Value() : Value::bytes(std::string(bytes));
  }
}

std::string format_value(const Value& value, const Type& type) {
  if (value.is_null()) return "NULL";
  if (value.is_nan()) return "NaN";
  if (is_timestamp(type)) return format_timestamp(value.as_integer(), type, false);
  switch (type.id) {
    case TypeId::kBoolean:
      return value.as_integer() != 0 ? "true" : "false";
    case TypeId::kFloat:
      return fmt::to_string(static_cast<float>(value.as_real()));
    case TypeId::kDouble:
      return fmt::to_string(value.as_real());
    case TypeId::kDecimal:
      return format_decimal(value.as_decimal(), type.scale);
    case TypeId::kDate:
      return format_date(value.as_integer());
    case TypeId::kTime:
      return format_time(value.as_integer(), type, false);
    case TypeId::kString:
      return value.as_bytes();
    case TypeId::kUuid:
      return format_uuid(value.as_bytes());
    case TypeId::kFixed:
    case TypeId::kBinary:
      return format_blob(value.as_bytes());
    default:
      return fmt::to_string(value.as_integer());
  }
}

std::string to_iso_text(const Value& value, const Type& type) {
  if (is_timestamp(type)) return format_timestamp(value.as_integer(), type, true);
  if (type.id == TypeId::kTime) return format_time(value.as_integer(), type, true);
  if (type.id == TypeId::kFixed || type.id == TypeId::kBinary) return to_hex(value.as_bytes());
  return format_value(value, type);
}

Value parse_iso_text(std::string_view text, const Type& type) {
  if (type.is_nested()) return {};
  if (type.id == TypeId::kString) return Value::bytes(std::string(text));
  if (type.id == TypeId::kDecimal) return parse_decimal(text, type);
  if (type.value_kind() == Value::Kind::kBytes) {
    std::string digits(text);
    if (type.id == TypeId::kUuid) std::erase(digits, '-');
    const size_t size = type.id == TypeId::kUuid ? 16 : type.length;
    return type.id == TypeId::kBinary || digits.size() == 2 * size ? from_hex(digits) : Value();
  }
  const auto scalar = arrow::Scalar::Parse(to_arrow(type), text);
  return scalar.ok() ? value_at(*check(arrow::MakeArrayFromScalar(**scalar, 1)), 0) : Value();
}

int decimal_byte_width(int precision) { return arrow::DecimalType::DecimalSize(precision); }

}  // namespace skipstone::iceberg
