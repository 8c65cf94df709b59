// Numbers, dates and times as people and programs spell them. Each parser takes the whole text or nothing.
#pragma once

#include <chrono>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "base/value.h"

namespace skipstone::ingest {

constexpr int kMaxDecimalDigits = 38;
constexpr int64_t kMicrosPerSecond = 1'000'000;
constexpr int64_t kMicrosPerDay = 86'400 * kMicrosPerSecond;

inline bool is_digit(char c) { return c >= '0' && c <= '9'; }

inline std::string_view trimmed(std::string_view text) {
  while (!text.empty() && (text.front() == ' ' || text.front() == '\t')) text.remove_prefix(1);
  while (!text.empty() && (text.back() == ' ' || text.back() == '\t')) text.remove_suffix(1);
  return text;
}

// Its value is digits / 10^scale. Digits past the 38th significant one are counted but not kept.
struct Number {
  Int128 digits = 0;  // never negative
  int scale = 0;
  int significant_digits = 0;
  bool negative = false;
  bool has_point = false;
  bool has_exponent = false;
  bool grouped = false;  // "1,234", "1'234"
  bool adorned = false;  // "007", "+49", "$5", "(5)" or "5-": its spelling may matter
  bool finite = true;    // else NaN when `digits` is 0, and infinity when it is 1

  int whole_digits() const { return significant_digits - scale; }
  double to_double() const;  // correctly rounded
  // The number times 10^scale, if that is whole and has at most `precision` digits.
  std::optional<Int128> unscaled(int precision, int target_scale) const;
};

// `point` is '.' or ','. The other of the two may set off thousands.
std::optional<Number> parse_number(std::string_view text, char point);

// How to read 01/02/2024. Dates that start with their year, or name their month, are read under any order.
enum class DateOrder { kUnknown, kDayFirst, kMonthFirst, kSameEitherWay };

struct TimeOfDay {
  int64_t micros = 0;
  int nanos = 0;  // past the microsecond
};

struct Moment {
  int64_t days = 0;  // since 1970-01-01
  std::optional<TimeOfDay> time;
  std::optional<int> offset_seconds;  // east of UTC

  int64_t utc_micros() const;
};

std::optional<Moment> parse_moment(std::string_view text, DateOrder order);
bool is_date_with_short_year(std::string_view text);  // 1/3/24, 1-Mar-24 12:00
std::optional<TimeOfDay> parse_time(std::string_view text);
std::optional<bool> parse_boolean(std::string_view text);      // also t, yes, y, 1 and their opposites
std::optional<std::string> parse_uuid(std::string_view text);  // to 16 bytes

// "500ms", "10s", "5 minutes", "2h" or "1d". Fails on anything else.
std::chrono::microseconds parse_duration(std::string_view text);

}  // namespace skipstone::ingest
