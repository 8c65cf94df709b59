#include "iceberg/types/transform.h"

#include <arrow/util/base64.h>

#include <algorithm>
#include <array>
#include <bit>
#include <charconv>
#include <cstring>
#include <limits>

#include "base/error.h"
#include "base/text.h"
#include "iceberg/types/calendar.h"
#include "iceberg/types/single_value.h"

namespace skipstone::iceberg {
namespace {

// In the order of TransformKind.
constexpr std::array<std::string_view, 8> kNames = {"identity", "bucket", "truncate", "year",
                                                    "month",    "day",    "hour",     "void"};

bool has_parameter(TransformKind kind) {
  return kind == TransformKind::kBucket || kind == TransformKind::kTruncate;
}

// MurmurHash3, the 32-bit x86 variant, with seed 0.
uint32_t murmur3(std::string_view bytes) {
  const auto scrambled = [&](size_t offset, size_t size) {
    uint32_t word = 0;
    std::memcpy(&word, bytes.data() + offset, size);
    return std::rotl(word * 0xcc9e2d51U, 15) * 0x1b873593U;
  };
  uint32_t hash = 0;
  size_t offset = 0;
  for (; offset + 4 <= bytes.size(); offset += 4) {
    hash = std::rotl(hash ^ scrambled(offset, 4), 13) * 5 + 0xe6546b64U;
  }
  hash ^= scrambled(offset, bytes.size() - offset) ^ static_cast<uint32_t>(bytes.size());
  hash = (hash ^ hash >> 16) * 0x85ebca6bU;
  hash = (hash ^ hash >> 13) * 0xc2b2ae35U;
  return hash ^ hash >> 16;
}

uint32_t bucket_hash(const Value& value, const Type& type) {
  if (value.kind() == Value::Kind::kBytes) return murmur3(value.as_bytes());
  if (value.kind() != Value::Kind::kInteger) return murmur3(encode_value(value, type));
  const int64_t number = floor_div(value.as_integer(), ticks_per_second(type) / 1'000'000);
  return murmur3({reinterpret_cast<const char*>(&number), sizeof(number)});
}

// A result that its type cannot hold is clamped, which keeps the transform monotone.
template <typename T>
Value clamped(Int128 number) {
  using Limits = std::numeric_limits<T>;
  return Value::integer(static_cast<int64_t>(std::clamp<Int128>(number, Limits::min(), Limits::max())));
}

Value truncate(const Value& value, const Type& type, int width) {
  if (value.kind() == Value::Kind::kInteger) {
    const Int128 floor = Int128{value.as_integer()} - floor_mod(value.as_integer(), width);
    return type.id == TypeId::kInt ? clamped<int32_t>(floor) : clamped<int64_t>(floor);
  }
  if (value.kind() == Value::Kind::kDecimal) {
    return Value::decimal(value.as_decimal() -
                          floor_mod(static_cast<int64_t>(value.as_decimal() % width), width));
  }
  const std::string& bytes = value.as_bytes();
  if (type.id != TypeId::kString) return Value::bytes(bytes.substr(0, width));
  size_t end = 0;
  for (int characters = 0; end < bytes.size(); ++end) {
    const bool starts_character = (bytes[end] & 0xC0) != 0x80;
    if (starts_character && characters++ == width) break;
  }
  return Value::bytes(bytes.substr(0, end));
}

Value periods_since_epoch(TransformKind kind, int64_t time, const Type& type) {
  if (kind == TransformKind::kHour) return clamped<int32_t>(floor_div(time, 3600 * ticks_per_second(type)));
  const int64_t days =
      type.id == TypeId::kDate ? time : floor_div(time, kSecondsPerDay * ticks_per_second(type));
  if (kind == TransformKind::kDay) return Value::integer(days);
  const CivilDate date = civil_date(days);
  const int64_t years = date.year - 1970;
  return Value::integer(kind == TransformKind::kYear ? years : years * 12 + date.month - 1);
}

}  // namespace

Transform Transform::parse(std::string_view text) {
  const std::string lower = to_lower(text);
  const size_t bracket = lower.find('[');
  const auto* const name = std::ranges::find(kNames, std::string_view(lower).substr(0, bracket));
  Transform transform{.kind = static_cast<TransformKind>(name - kNames.begin())};
  if (name != kNames.end() && has_parameter(transform.kind) == (bracket != std::string::npos)) {
    if (!has_parameter(transform.kind)) return transform;
    const char* rest =
        std::from_chars(lower.data() + bracket + 1, lower.data() + lower.size(), transform.parameter).ptr;
    if (transform.parameter > 0 && std::string_view(rest) == "]") return transform;
  }
  return {.kind = TransformKind::kUnknown, .unknown_name = std::string(text)};
}

std::string Transform::to_string() const {
  if (kind == TransformKind::kUnknown) return unknown_name;
  const std::string_view name = kNames.at(static_cast<size_t>(kind));
  return has_parameter(kind) ? fmt::format("{}[{}]", name, parameter) : std::string(name);
}

bool Transform::accepts(const Type& source) const {
  const TypeId id = source.id;
  switch (kind) {
    case TransformKind::kIdentity:
      return !source.is_nested();
    case TransformKind::kBucket:
      return !source.is_nested() && !source.is_floating() && id != TypeId::kBoolean;
    case TransformKind::kTruncate:
      return id == TypeId::kInt || id == TypeId::kLong || id == TypeId::kDecimal || id == TypeId::kString ||
             id == TypeId::kBinary;
    case TransformKind::kYear:
    case TransformKind::kMonth:
    case TransformKind::kDay:
      return id == TypeId::kDate || is_timestamp(source);
    case TransformKind::kHour:
      return is_timestamp(source);
    case TransformKind::kVoid:
      return true;
    case TransformKind::kUnknown:
      break;
  }
  return false;
}

Type Transform::result_type(const Type& source) const {
  switch (kind) {
    case TransformKind::kIdentity:
    case TransformKind::kTruncate:
      return source;
    case TransformKind::kVoid:
      return source.is_nested() ? Type{TypeId::kInt} : source;
    case TransformKind::kDay:
      return {TypeId::kDate};
    case TransformKind::kUnknown:
      return {TypeId::kBinary};  // such values are only ever compared for equality
    default:
      return {TypeId::kInt};
  }
}

Value Transform::apply(const Value& value, const Type& source) const {
  if (kind == TransformKind::kUnknown) {
    fail(ErrorKind::kUnsupported, "The partition transform {} is not supported", unknown_name);
  }
  if (value.is_null() || kind == TransformKind::kVoid) return {};
  switch (kind) {
    case TransformKind::kIdentity:
      return value;
    case TransformKind::kBucket:
      return Value::integer((bucket_hash(value, source) & 0x7fffffffU) % parameter);
    case TransformKind::kTruncate:
      return truncate(value, source, parameter);
    default:
      return periods_since_epoch(kind, value.as_integer(), source);
  }
}

std::string Transform::to_human(const Value& result, const Type& source) const {
  if (result.is_null()) return "null";
  if (kind == TransformKind::kYear) return fmt::format("{:04}", 1970 + result.as_integer());
  if (kind == TransformKind::kMonth) {
    const int64_t months = result.as_integer();
    return fmt::format("{:04}-{:02}", 1970 + floor_div(months, 12), floor_mod(months, 12) + 1);
  }
  if (kind == TransformKind::kHour) {
    const int64_t hours = result.as_integer();
    return fmt::format("{}-{:02}", format_value(Value::integer(floor_div(hours, 24)), {TypeId::kDate}),
                       floor_mod(hours, 24));
  }
  const Type type = result_type(source);
  if (type.id == TypeId::kBinary || type.id == TypeId::kFixed)
    return arrow::util::base64_encode(result.as_bytes());
  return to_iso_text(result, type);
}

}  // namespace skipstone::iceberg
