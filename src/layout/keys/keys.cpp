#include "layout/keys/keys.h"

#include <arrow/api.h>
#include <arrow/compute/api_vector.h>

#include <limits>
#include <numeric>

#include "base/error.h"
#include "iceberg/types/arrow_schema.h"
#include "prune/ordered_keys.h"

namespace skipstone::layout {
namespace {

using iceberg::TypeId;

constexpr uint64_t kSignBit = uint64_t{1} << 63;
constexpr int kMaxWordPrecision = 18;
constexpr size_t kDecimalBytes = 16;

uint64_t word_of(int64_t value) { return static_cast<uint64_t>(value) ^ kSignBit; }

void write_decimal_text(Int128 value, char* text) {
  const uint64_t halves[] = {__builtin_bswap64(word_of(static_cast<int64_t>(value >> 64))),
                             __builtin_bswap64(static_cast<uint64_t>(value))};
  std::memcpy(text, halves, kDecimalBytes);
}

template <typename Stored>
void read_words(const arrow::ArrayData& data, std::vector<uint64_t>& words) {
  const Stored* values = data.GetValues<Stored>(1);
  std::transform(values, values + words.size(), words.begin(), [](Stored value) {
    if constexpr (std::is_floating_point_v<Stored>) {
      return word_of(prune::real_key(value));
    } else {
      return word_of(value);
    }
  });
}

Int128 decimal_at(const arrow::Array& array, size_t row) {
  Int128 value = 0;
  std::memcpy(&value, static_cast<const arrow::Decimal128Array&>(array).GetValue(row), kDecimalBytes);
  return value;
}

void read_words(const arrow::Array& array, TypeId type, std::vector<uint64_t>& words) {
  words.resize(array.length());
  if (type == TypeId::kBoolean) {
    const auto& booleans = static_cast<const arrow::BooleanArray&>(array);
    for (size_t row = 0; row < words.size(); ++row) words[row] = word_of(booleans.Value(row) ? 1 : 0);
  } else if (type == TypeId::kDecimal) {
    for (size_t row = 0; row < words.size(); ++row)
      words[row] = word_of(static_cast<int64_t>(decimal_at(array, row)));
  } else if (type == TypeId::kInt || type == TypeId::kDate) {
    read_words<int32_t>(*array.data(), words);
  } else if (type == TypeId::kFloat) {
    read_words<float>(*array.data(), words);
  } else if (type == TypeId::kDouble) {
    read_words<double>(*array.data(), words);
  } else {
    read_words<int64_t>(*array.data(), words);
  }
}

// Text `row` runs from offset(row) to offset(row + 1).
template <typename Offset>
void point_at(const void* buffer, size_t rows, Offset offset, Keys& keys) {
  const char* bytes = static_cast<const char*>(buffer);
  keys.texts.resize(rows);
  std::string_view* texts = keys.texts.data();
  for (size_t row = 0; row < rows; ++row) texts[row] = {bytes + offset(row), bytes + offset(row + 1)};
  keys.readable_end = bytes + offset(rows);
}

void read_texts(const std::shared_ptr<arrow::Array>& array, TypeId type, Keys& keys) {
  const size_t rows = array->length();
  keys.owner = array;
  if (type == TypeId::kDecimal) {
    const auto bytes = std::make_shared<std::string>(rows * kDecimalBytes, '\0');
    for (size_t row = 0; row < rows; ++row)
      write_decimal_text(decimal_at(*array, row), &(*bytes)[row * kDecimalBytes]);
    point_at(bytes->data(), rows, [](size_t row) { return row * kDecimalBytes; }, keys);
    keys.owner = bytes;
  } else if (type == TypeId::kUuid || type == TypeId::kFixed) {
    const auto& fixed = static_cast<const arrow::FixedSizeBinaryArray&>(*array);
    point_at(
        fixed.raw_values(), rows, [width = fixed.byte_width()](size_t row) { return row * width; }, keys);
  } else {
    const auto& binary = static_cast<const arrow::BinaryArray&>(*array);
    point_at(
        binary.raw_data(), rows, [offsets = binary.raw_value_offsets()](size_t row) { return offsets[row]; },
        keys);
  }
}

Keys transformed_keys(const arrow::Array& array, const iceberg::Type& source,
                      const iceberg::Transform& transform) {
  const size_t rows = array.length();
  const iceberg::Type type = transform.result_type(source);
  Keys keys{.is_text = has_text_keys(type), .nulls = std::vector<uint8_t>(rows)};
  const auto bytes = std::make_shared<std::string>();
  std::vector<size_t> offsets = {0};
  for (size_t row = 0; row < rows; ++row) {
    const Value value = transform.apply(iceberg::value_at(array, row), source);
    keys.nulls[row] = value.is_null() ? 1 : 0;
    const Key key = value.is_null() ? Key() : key_of(value, type);
    if (keys.is_text) {
      offsets.push_back(bytes->append(key.text).size());
    } else {
      keys.words.push_back(key.word);
    }
  }
  if (keys.is_text) point_at(bytes->data(), rows, [&](size_t row) { return offsets[row]; }, keys);
  keys.owner = bytes;
  return keys;
}

arrow::Datum take(const arrow::Datum& values, std::span<const uint32_t> rows) {
  return check(arrow::compute::Take(
      values, arrow::UInt32Array(std::ssize(rows), arrow::Buffer::Wrap(rows.data(), rows.size()))));
}

}  // namespace

bool has_text_keys(const iceberg::Type& type) {
  return type.value_kind() == Value::Kind::kBytes ||
         (type.id == TypeId::kDecimal && type.precision > kMaxWordPrecision);
}

Key key_of(const Value& value, const iceberg::Type& type) {
  if (value.kind() == Value::Kind::kBytes) return {.text = value.as_bytes()};
  if (value.kind() == Value::Kind::kReal) return {.word = word_of(prune::real_key(value.as_real()))};
  if (value.kind() == Value::Kind::kInteger) return {.word = word_of(value.as_integer())};
  if (!has_text_keys(type)) {
    using Limits = std::numeric_limits<int64_t>;
    return {.word = word_of(
                static_cast<int64_t>(std::clamp<Int128>(value.as_decimal(), Limits::min(), Limits::max())))};
  }
  Key key{.text = std::string(kDecimalBytes, '\0')};
  write_decimal_text(value.as_decimal(), key.text.data());
  return key;
}

std::optional<Key> successor(Key key, bool is_text) {
  if (is_text) {
    key.text.push_back('\0');
  } else if (++key.word == 0) {
    return std::nullopt;
  }
  return key;
}

KeyColumn::KeyColumn(const arrow::RecordBatch& rows, const iceberg::Schema& schema, int field_id,
                     iceberg::Transform transform)
    : array_(iceberg::scalar_column(rows, schema, field_id)),
      type_(schema.find(field_id)->type),
      transform_(std::move(transform)) {}

size_t KeyColumn::size() const { return array_->length(); }

Keys KeyColumn::keys(size_t first, size_t count) const {
  const std::shared_ptr<arrow::Array> array = array_->Slice(first, count);
  if (transform_.kind != iceberg::TransformKind::kIdentity)
    return transformed_keys(*array, type_, transform_);
  Keys keys{.is_text = has_text_keys(type_)};
  if (array->length() == 0) return keys;
  if (keys.is_text) {
    read_texts(array, type_.id, keys);
  } else {
    read_words(*array, type_.id, keys.words);
  }
  if (array->null_count() > 0) {
    keys.nulls.resize(array->length());
    for (size_t row = 0; row < keys.nulls.size(); ++row) keys.nulls[row] = array->IsNull(row) ? 1 : 0;
  }
  return keys;
}

KeyColumn KeyColumn::take(std::span<const uint32_t> rows) const {
  KeyColumn taken = *this;
  taken.array_ = layout::take(array_, rows).make_array();
  return taken;
}

KeyColumn KeyColumn::nullness() const {
  arrow::BooleanBuilder builder;
  check(builder.Reserve(array_->length()));
  for (int64_t row = 0; row < array_->length(); ++row) builder.UnsafeAppend(array_->IsNull(row));
  KeyColumn flags = *this;
  flags.array_ = check(builder.Finish());
  flags.type_ = {.id = TypeId::kBoolean};
  return flags;
}

std::shared_ptr<arrow::RecordBatch> take_rows(const std::shared_ptr<arrow::RecordBatch>& batch,
                                              std::span<const uint32_t> rows) {
  return take(batch, rows).record_batch();
}

std::vector<uint32_t> spread_positions(size_t total, size_t count) {
  std::vector<uint32_t> positions(std::min(total, count));
  if (count >= total) {
    std::iota(positions.begin(), positions.end(), 0);
    return positions;
  }
  // In fixed point. The jitter keeps periodic data from showing one phase only.
  const uint64_t step = (total << 32) / std::max<size_t>(count, 1);
  uint64_t random = total;
  for (size_t i = 0; i < count; ++i) {
    random = random * 6364136223846793005U + 1442695040888963407U;
    const uint64_t start = i * step >> 32;
    positions[i] = start + ((random >> 32) * (((i + 1) * step >> 32) - start) >> 32);
  }
  return positions;
}

}  // namespace skipstone::layout
