#include "ingest/text/cell_rule.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <limits>

#include "base/text.h"
#include "iceberg/types/calendar.h"

namespace skipstone::ingest {
namespace {

using iceberg::TypeId;

// The usual integer: no sign but a minus, no leading zero, too short to overflow.
bool read_plain_integer(std::string_view text, int64_t& out) {
  const bool negative = text.front() == '-';
  if (negative) text.remove_prefix(1);
  if (text.empty() || text.size() > 18 || (text.front() == '0' && text.size() > 1)) return false;
  int64_t value = 0;
  for (const char c : text) {
    if (!is_digit(c)) return false;
    value = value * 10 + (c - '0');
  }
  out = negative ? -value : value;
  return true;
}

// The usual real: digits with at most one point among them, few enough for one exact division.
bool read_plain_real(std::string_view text, char point, double& out) {
  static constexpr std::array<double, 15> kPowers = {1,   1e1, 1e2,  1e3,  1e4,  1e5,  1e6, 1e7,
                                                     1e8, 1e9, 1e10, 1e11, 1e12, 1e13, 1e14};
  const bool negative = text.front() == '-';
  if (negative) text.remove_prefix(1);
  if (text.empty() || text.size() > kPowers.size() || !is_digit(text.front())) return false;
  if (text.front() == '0' && text.size() > 1 && text[1] != point) return false;
  int64_t digits = 0;
  size_t point_at = 0;
  for (size_t i = 0; i < text.size(); ++i) {
    if (is_digit(text[i])) {
      digits = digits * 10 + (text[i] - '0');
    } else if (text[i] == point && point_at == 0) {
      point_at = i;
    } else {
      return false;
    }
  }
  const double value = static_cast<double>(digits) / kPowers[point_at == 0 ? 0 : text.size() - point_at - 1];
  out = negative ? -value : value;
  return true;
}

template <typename T>
std::optional<Value> read_as(const CellRule& rule, std::string_view text, Value (*make)(T)) {
  T value{};
  return rule.read(text, value) ? std::optional(make(value)) : std::nullopt;
}

}  // namespace

bool is_null_word(std::string_view text) {
  static constexpr std::array<std::string_view, 7> kWords = {"na",   "n/a", "#n/a", "null",
                                                             "none", "\\n", "<na>"};
  return text.size() <= 4 && !text.empty() && !is_digit(text.front()) &&
         std::ranges::any_of(kWords, [&](std::string_view word) { return equals_ignoring_case(text, word); });
}

CellRule CellRule::lenient(iceberg::Type type) {
  return {.type = std::move(type),
          .takes_point = true,
          .takes_midnight = true,
          .takes_any_boolean = true,
          .takes_naive_time = true};
}

bool CellRule::is_text() const {
  return type.id == TypeId::kString || type.id == TypeId::kBinary || type.id == TypeId::kFixed;
}

std::optional<Number> CellRule::number(std::string_view text) const {
  std::optional<Number> number = parse_number(text, decimal_point);
  if (!number || (number->adorned && !is_forced) || (number->grouped && !takes_groups)) return std::nullopt;
  if ((number->has_point || number->has_exponent) && !takes_point) return std::nullopt;
  return number;
}

bool CellRule::read_integer(std::string_view text, int64_t& out) const {
  if (!read_plain_integer(text, out)) {
    const std::optional<Number> parsed = number(text);
    const std::optional<Int128> whole = parsed ? parsed->unscaled(19, 0) : std::nullopt;
    if (!whole || *whole != static_cast<int64_t>(*whole)) return false;
    out = static_cast<int64_t>(*whole);
  }
  return type.id == TypeId::kLong || out == static_cast<int32_t>(out);
}

bool CellRule::read(const Moment& moment, int64_t& out) const {
  const bool zoned = type.id == TypeId::kTimestampTz || type.id == TypeId::kTimestampTzNs;
  if (zoned ? !moment.offset_seconds && !takes_naive_time : moment.offset_seconds && !is_forced) return false;
  if (type.id == TypeId::kDate) {
    out = moment.days;
    return !moment.nanos || (takes_midnight && *moment.nanos == 0);
  }
  const int64_t nanos = moment.nanos.value_or(0);
  const Int128 micros = Int128{moment.days} * kMicrosPerDay + nanos / 1000 -
                        moment.offset_seconds.value_or(0) * kMicrosPerSecond;
  out = static_cast<int64_t>(micros);
  if (out != micros) return false;
  if (zoned && !moment.offset_seconds && time_zone) {
    const std::optional<int64_t> instant = time_zone(out);
    if (!instant) return false;
    out = *instant;
  }
  if (iceberg::ticks_per_second(type) == kMicrosPerSecond) return nanos % 1000 == 0 || is_forced;
  return !__builtin_mul_overflow(out, 1000, &out) && !__builtin_add_overflow(out, nanos % 1000, &out);
}

bool CellRule::read(std::string_view text, int64_t& out) const {
  switch (type.id) {
    case TypeId::kInt:
    case TypeId::kLong:
      return read_integer(text, out);
    case TypeId::kBoolean: {
      const std::optional<bool> value = parse_boolean(text);
      out = value.value_or(false) ? 1 : 0;
      return value && (takes_any_boolean || text.size() >= 4);
    }
    case TypeId::kTime: {
      const std::optional<int64_t> nanos = parse_time(text);
      out = nanos.value_or(0) / 1000;
      return nanos && (*nanos % 1000 == 0 || is_forced);
    }
    default: {
      const std::optional<Moment> moment = parse_moment(text, date_order, date_formats);
      return moment && read(*moment, out);
    }
  }
}

bool CellRule::read(std::string_view text, double& out) const {
  const bool is_double = type.id == TypeId::kDouble;
  if (is_double && takes_point && read_plain_real(text, decimal_point, out)) return true;
  const std::optional<Number> parsed = number(text);
  if (!parsed) return false;
  out = is_double ? parsed->to_double() : static_cast<float>(parsed->to_double());
  if (is_forced) return !parsed->finite || std::isfinite(out);
  return is_double ? parsed->spells(out) : parsed->spells(static_cast<float>(out));
}

bool CellRule::read(std::string_view text, Int128& out) const {
  const std::optional<Number> parsed = number(text);
  const std::optional<Int128> unscaled = parsed ? parsed->unscaled(type.precision, type.scale) : std::nullopt;
  out = unscaled.value_or(0);
  return unscaled.has_value();
}

std::optional<Value> CellRule::read(std::string_view text) const {
  if (is_text()) {
    if (type.id == TypeId::kFixed && std::cmp_not_equal(text.size(), type.length)) return std::nullopt;
    return Value::bytes(std::string(text));
  }
  text = trimmed(text);
  if (is_null(text)) return Value();
  switch (type.value_kind()) {
    case Value::Kind::kInteger:
      return read_as<int64_t>(*this, text, Value::integer);
    case Value::Kind::kReal:
      return read_as<double>(*this, text, Value::real);
    case Value::Kind::kDecimal:
      return read_as<Int128>(*this, text, Value::decimal);
    default: {
      std::optional<std::string> bytes = parse_uuid(text);
      return bytes ? std::optional(Value::bytes(std::move(*bytes))) : std::nullopt;
    }
  }
}

}  // namespace skipstone::ingest
