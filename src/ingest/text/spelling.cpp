#include "ingest/text/spelling.h"

#include <fmt/format.h>

#include <array>
#include <charconv>
#include <chrono>
#include <limits>

#include "base/error.h"
#include "base/text.h"

namespace skipstone::ingest {
namespace {

constexpr auto kPowersOfTen = [] {
  std::array<Int128, kMaxDecimalDigits + 1> powers{1};
  for (size_t i = 1; i < powers.size(); ++i) powers[i] = powers[i - 1] * 10;
  return powers;
}();

bool is_letter(char c) { return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z'); }

class Cursor {
 public:
  explicit Cursor(std::string_view text) : rest_(text) {}

  bool at_end() const { return rest_.empty(); }
  char peek() const { return rest_.empty() ? '\0' : rest_.front(); }
  std::string_view rest() const { return rest_; }

  bool take(char c) {
    if (rest_.empty() || rest_.front() != c) return false;
    rest_.remove_prefix(1);
    return true;
  }
  bool take(std::string_view text) {
    if (!rest_.starts_with(text)) return false;
    rest_.remove_prefix(text.size());
    return true;
  }
  bool take_word(std::string_view word) {
    if (!equals_ignoring_case(rest_.substr(0, word.size()), word)) return false;
    rest_.remove_prefix(word.size());
    return true;
  }
  std::string_view take_digits() { return take_while(is_digit); }
  std::string_view take_letters() { return take_while(is_letter); }
  // -1 unless the next run of digits has between `least` and `most`.
  int take_number(size_t least, size_t most) {
    const std::string_view digits = take_digits();
    return digits.size() < least || digits.size() > most ? -1 : value_of(digits);
  }
  static int value_of(std::string_view digits) {
    int value = 0;
    for (const char c : digits) value = value * 10 + (c - '0');
    return value;
  }

 private:
  template <typename Test>
  std::string_view take_while(Test test) {
    size_t length = 0;
    while (length < rest_.size() && test(rest_[length])) ++length;
    const std::string_view taken = rest_.substr(0, length);
    rest_.remove_prefix(length);
    return taken;
  }

  std::string_view rest_;
};

void add_digits(Number& number, std::string_view digits) {
  for (const char c : digits) {
    if (number.significant_digits == 0 && c == '0') continue;
    if (++number.significant_digits <= kMaxDecimalDigits) number.digits = number.digits * 10 + (c - '0');
  }
}

// A plain space counts only in a number with a fraction, or telephone numbers would qualify.
bool take_group_mark(Cursor& in, char point) {
  Cursor after = in;
  const bool is_mark = after.take(point == '.' ? ',' : '.') || after.take('\'') || after.take("\u00a0") ||
                       after.take("\u202f") ||
                       (after.rest().find(point) != std::string_view::npos && after.take(' '));
  if (!is_mark || !is_digit(after.peek())) return false;
  in = after;
  return true;
}

bool take_minus(Cursor& in) { return in.take('-') || in.take("\u2212"); }
bool take_currency(Cursor& in) { return in.take('$') || in.take("€") || in.take("£") || in.take("¥"); }

// What may follow the digits in accounts: a currency sign, a minus, the closing bracket.
bool take_closing_marks(Cursor& in, bool is_bracketed, Number& number) {
  Cursor spaced = in;
  if (!spaced.take(' ')) spaced.take("\u00a0");
  if (take_currency(spaced)) in = spaced;
  if (!number.negative) number.negative = take_minus(in);
  number.adorned = true;
  return (!is_bracketed || in.take(')')) && in.at_end();
}

std::optional<Number> parse_non_finite(std::string_view word, Number number) {
  number.finite = false;
  if (equals_ignoring_case(word, "nan")) return number;
  number.digits = 1;
  if (equals_ignoring_case(word, "inf") || equals_ignoring_case(word, "infinity")) return number;
  return std::nullopt;
}

int take_month_name(Cursor& in) {
  static constexpr std::array<std::string_view, 12> kMonths = {
      "january", "february", "march",     "april",   "may",      "june",
      "july",    "august",   "september", "october", "november", "december"};
  const std::string_view word = in.take_letters();
  if (word.size() < 3) return -1;
  for (size_t i = 0; i < kMonths.size(); ++i) {
    if (equals_ignoring_case(word, kMonths[i].substr(0, word.size()))) return static_cast<int>(i) + 1;
  }
  return -1;
}

// As in "Friday, " or "Fri, ". Returns days since Sunday.
std::optional<unsigned> take_weekday(Cursor& in) {
  static constexpr std::array<std::string_view, 7> kDays = {"sunday",   "monday", "tuesday", "wednesday",
                                                            "thursday", "friday", "saturday"};
  Cursor after = in;
  const std::string_view word = after.take_letters();
  if (word.size() < 3 || !after.take(", ")) return std::nullopt;
  for (unsigned day = 0; day < kDays.size(); ++day) {
    if (!equals_ignoring_case(word, kDays[day].substr(0, word.size()))) continue;
    in = after;
    return day;
  }
  return std::nullopt;
}

std::optional<int64_t> days_of(int year, int month, int day) {
  if (year < 0 || month < 1 || day < 1) return std::nullopt;
  const auto date = std::chrono::year(year) / month / day;
  if (!date.ok()) return std::nullopt;
  return std::chrono::sys_days(date).time_since_epoch().count();
}

std::optional<int64_t> take_date(Cursor& in, DateOrder order) {
  if (is_letter(in.peek())) {
    const int month = take_month_name(in);
    in.take('.');
    if (!in.take(' ')) return std::nullopt;
    const int day = in.take_number(1, 2);
    in.take(',');
    return in.take(' ') ? days_of(in.take_number(4, 4), month, day) : std::nullopt;
  }
  const std::string_view first = in.take_digits();
  const char mark = in.peek();
  if (first.empty() || first.size() > 4 || first.size() == 3) return std::nullopt;
  if (mark != '-' && mark != '/' && mark != '.' && mark != ' ') return std::nullopt;
  in.take(mark);
  const bool named = is_letter(in.peek());
  const int second = named ? take_month_name(in) : in.take_number(1, 2);
  if ((mark == ' ' && !named) || !in.take(mark)) return std::nullopt;
  if (first.size() == 4) return days_of(Cursor::value_of(first), second, in.take_number(1, 2));
  const int year = in.take_number(4, 4);
  if (named || order == DateOrder::kDayFirst) return days_of(year, second, Cursor::value_of(first));
  if (order == DateOrder::kMonthFirst ||
      (order == DateOrder::kSameEitherWay && Cursor::value_of(first) == second)) {
    return days_of(year, Cursor::value_of(first), second);
  }
  return std::nullopt;
}

std::optional<TimeOfDay> take_time(Cursor& in) {
  int hour = in.take_number(1, 2);
  if (hour < 0 || !in.take(':')) return std::nullopt;
  const int minute = in.take_number(2, 2);
  int second = 0;
  int nanos = 0;
  if (in.take(':')) {
    second = in.take_number(2, 2);
    if (in.take('.') || in.take(',')) {
      const std::string_view digits = in.take_digits();
      if (digits.empty() || digits.size() > 9) return std::nullopt;
      nanos = Cursor::value_of(digits) * static_cast<int>(kPowersOfTen[9 - digits.size()]);
    }
  }
  if (!in.at_end()) {
    const bool morning = in.take_word(" am") || in.take_word("am");
    if (morning || in.take_word(" pm") || in.take_word("pm")) {
      if (hour < 1 || hour > 12) return std::nullopt;
      hour = hour % 12 + (morning ? 0 : 12);
    }
  }
  if (hour > 23 || minute < 0 || minute > 59 || second < 0 || second > 59) return std::nullopt;
  return TimeOfDay{((hour * 60 + minute) * 60 + second) * kMicrosPerSecond + nanos / 1000, nanos % 1000};
}

std::optional<int> take_offset(Cursor& in) {
  in.take(' ');
  if (in.take_word("z") || in.take_word("utc") || in.take_word("gmt")) return 0;
  const bool west = in.take('-');
  if (!west && !in.take('+')) return std::nullopt;
  const std::string_view digits = in.take_digits();
  if (digits.size() != 2 && digits.size() != 4) return std::nullopt;
  const int hours = Cursor::value_of(digits.substr(0, 2));
  const int minutes =
      digits.size() == 2 && in.take(':') ? in.take_number(2, 2) : Cursor::value_of(digits.substr(2));
  if (hours > 18 || minutes < 0 || minutes > 59) return std::nullopt;
  return (west ? -60 : 60) * (hours * 60 + minutes);
}

}  // namespace

double Number::to_double() const {
  double value = 0;
  if (!finite) {
    if (digits == 0) return std::numeric_limits<double>::quiet_NaN();
    value = std::numeric_limits<double>::infinity();
  } else if (significant_digits <= 15 && scale >= 0 && scale <= 18) {
    // Both operands are exact, so the quotient is rounded once.
    value = static_cast<double>(static_cast<int64_t>(digits)) /
            static_cast<double>(static_cast<int64_t>(kPowersOfTen[scale]));
  } else {
    const int dropped = std::max(0, significant_digits - kMaxDecimalDigits);
    const std::string text = fmt::format("{}e{}", digits, dropped - scale);
    if (std::from_chars(text.data(), text.data() + text.size(), value).ec != std::errc()) {
      value = whole_digits() > 0 ? std::numeric_limits<double>::infinity() : 0;
    }
  }
  return negative ? -value : value;
}

std::optional<Int128> Number::unscaled(int precision, int target_scale) const {
  if (!finite) return std::nullopt;
  if (digits == 0) return 0;
  if (significant_digits > kMaxDecimalDigits || whole_digits() + target_scale > precision)
    return std::nullopt;
  Int128 result = digits;
  if (target_scale >= scale) {
    result *= kPowersOfTen[target_scale - scale];
  } else {
    const int excess = scale - target_scale;
    if (excess > kMaxDecimalDigits || result % kPowersOfTen[excess] != 0) return std::nullopt;
    result /= kPowersOfTen[excess];
  }
  return negative ? -result : result;
}

std::optional<Number> parse_number(std::string_view text, char point) {
  Cursor in(text);
  Number number;
  const bool plus = in.take('+');
  const bool is_bracketed = !plus && in.take('(');
  number.negative = is_bracketed || (!plus && take_minus(in));
  if (is_letter(in.peek()) && !is_bracketed) return parse_non_finite(in.rest(), number);
  if (take_currency(in)) {
    number.adorned = true;
    in.take(' ');
    if (!number.negative) number.negative = take_minus(in);
  }

  const std::string_view whole = in.take_digits();
  add_digits(number, whole);
  const bool may_group = !whole.empty() && whole.size() <= 3 && whole.front() != '0';
  while (may_group && !in.at_end() && in.peek() != point && take_group_mark(in, point)) {
    const std::string_view group = in.take_digits();
    if (group.size() != 3) return std::nullopt;
    add_digits(number, group);
    number.grouped = true;
  }
  if (in.take(point)) {
    const std::string_view fraction = in.take_digits();
    add_digits(number, fraction);
    number.has_point = true;
    number.scale = static_cast<int>(fraction.size());
  }
  if (whole.empty() && number.scale == 0) return std::nullopt;
  if (in.take('e') || in.take('E')) {
    const bool down = !in.take('+') && in.take('-');
    const int exponent = in.take_number(1, 3);
    if (exponent < 0) return std::nullopt;
    number.has_exponent = true;
    number.scale += down ? exponent : -exponent;
  }
  if ((is_bracketed || !in.at_end()) && !take_closing_marks(in, is_bracketed, number)) return std::nullopt;
  number.adorned |= (whole.size() > 1 && whole.front() == '0') || (plus && !number.has_point);
  return number;
}

int64_t Moment::utc_micros() const {
  return days * kMicrosPerDay + (time ? time->micros : 0) - offset_seconds.value_or(0) * kMicrosPerSecond;
}

std::optional<Moment> parse_moment(std::string_view text, DateOrder order) {
  Cursor in(text);
  const std::optional<unsigned> weekday = take_weekday(in);
  const std::optional<int64_t> days = take_date(in, order);
  if (!days) return std::nullopt;
  if (weekday &&
      std::chrono::weekday(std::chrono::sys_days(std::chrono::days(*days))).c_encoding() != weekday)
    return std::nullopt;
  Moment moment{.days = *days};
  if (in.at_end()) return moment;
  if (!in.take('T') && !in.take(' ') && !in.take(", ")) return std::nullopt;
  moment.time = take_time(in);
  if (!moment.time) return std::nullopt;
  if (in.at_end()) return moment;
  moment.offset_seconds = take_offset(in);
  if (!moment.offset_seconds || !in.at_end()) return std::nullopt;
  return moment;
}

bool is_date_with_short_year(std::string_view text) {
  const size_t end = std::min(text.find(' '), text.size());
  if (end < 6 || end > 9 || !is_digit(text.front()) || is_digit(text[end - 3])) return false;
  const std::string whole = std::string(text).insert(end - 2, "20");
  return parse_moment(whole, DateOrder::kDayFirst) || parse_moment(whole, DateOrder::kMonthFirst);
}

std::optional<TimeOfDay> parse_time(std::string_view text) {
  Cursor in(text);
  const std::optional<TimeOfDay> time = take_time(in);
  return in.at_end() ? time : std::nullopt;
}

std::optional<bool> parse_boolean(std::string_view text) {
  for (const std::string_view word : {"true", "t", "1", "yes", "y"}) {
    if (equals_ignoring_case(text, word)) return true;
  }
  for (const std::string_view word : {"false", "f", "0", "no", "n"}) {
    if (equals_ignoring_case(text, word)) return false;
  }
  return std::nullopt;
}

std::optional<std::string> parse_uuid(std::string_view text) {
  std::string bytes;
  while (text.size() >= 2) {
    uint8_t byte = 0;
    if (std::from_chars(text.data(), text.data() + 2, byte, 16).ptr != text.data() + 2) return std::nullopt;
    bytes.push_back(static_cast<char>(byte));
    text.remove_prefix(text.size() > 3 && text[2] == '-' ? 3 : 2);
  }
  if (!text.empty() || bytes.size() != 16) return std::nullopt;
  return bytes;
}

std::chrono::microseconds parse_duration(std::string_view text) {
  static constexpr std::array<std::pair<std::string_view, int64_t>, 5> kUnits = {
      {{"ms", 1000},
       {"seconds", kMicrosPerSecond},
       {"minutes", 60 * kMicrosPerSecond},
       {"hours", 3600 * kMicrosPerSecond},
       {"days", kMicrosPerDay}}};
  Cursor in(trimmed(text));
  const int count = in.take_number(1, 7);
  const std::string unit = to_lower(trimmed(in.rest()));
  for (const auto& [name, micros] : kUnits) {
    const bool matches = name == "ms" ? unit == name : !unit.empty() && name.starts_with(unit);
    if (count >= 0 && matches) return std::chrono::microseconds(count * micros);
  }
  fail(ErrorKind::kInvalidInput,
       "{:?} is no length of time. Give a whole number and a unit, as in 500ms, 10s, 5m, 2h or 1d", text);
}

}  // namespace skipstone::ingest
