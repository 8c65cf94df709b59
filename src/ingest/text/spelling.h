// Numbers and other values as people and programs spell them. Each parser takes the whole text or nothing.
#pragma once

#include <chrono>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "base/value.h"

namespace skipstone::ingest {

constexpr int kMaxDecimalDigits = 38;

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
  // Whether the float prints as this number: in its shortest form, or with as many digits as the number has.
  // So 0.1 spells the float nearest to it, while 16777217 does not spell the FLOAT 16777216.
  template <typename Float>
  bool spells(Float value) const;
  // The number times 10^scale, if that is whole and has at most `precision` digits.
  std::optional<Int128> unscaled(int precision, int target_scale) const;
};

// `point` is '.' or ','. The other of the two may set off thousands.
std::optional<Number> parse_number(std::string_view text, char point);

std::optional<bool> parse_boolean(std::string_view text);      // also t, yes, y, 1 and their opposites
std::optional<std::string> parse_uuid(std::string_view text);  // to 16 bytes

// A cell as a message shows it: quoted, cut short, on one line.
std::string show_cell(std::string_view cell);

// "500ms", "10s", "5 minutes", "2h" or "1d". Fails on anything else.
std::chrono::microseconds parse_duration(std::string_view text);

}  // namespace skipstone::ingest
