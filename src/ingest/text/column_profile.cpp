#include "ingest/text/column_profile.h"

#include <arpa/inet.h>

#include <algorithm>
#include <bit>

#include "base/error.h"

namespace skipstone::ingest {
namespace {

using iceberg::Type;
using iceberg::TypeId;

constexpr size_t kExampleBytes = 120;

bool is_number(const Type& type) { return type.id >= TypeId::kInt && type.id <= TypeId::kDecimal; }
bool is_moment(const Type& type) {
  return type.id == TypeId::kDate || (type.id >= TypeId::kTimestamp && type.id <= TypeId::kTimestampTzNs);
}

bool is_ip_address(std::string_view cell) {
  in_addr address{};
  return inet_pton(AF_INET, std::string(cell).c_str(), &address) == 1;
}

}  // namespace

void ColumnProfile::Example::keep_first(std::string_view cell, const Place& where) {
  if (!text.empty()) return;
  text = cell.substr(0, kExampleBytes);
  place = where;
}

void ColumnProfile::Reading::count(bool fitted, std::string_view cell, const Place& place) {
  if (fitted) {
    ++fits;
  } else {
    misfit.keep_first(cell, place);
  }
}

void ColumnProfile::Reading::merge(const Reading& later) {
  fits += later.fits;
  misfit.keep_first(later.misfit);
}

void ColumnProfile::NumberReading::add(std::string_view cell, char point, const Place& place) {
  const std::optional<Number> number = parse_number(cell, point);
  count(number.has_value(), cell, place);
  if (!number) return;
  if (number->adorned) adorned.keep_first(cell, place);
  if (cell.find_first_of(".,") != std::string_view::npos) marked.keep_first(cell, place);
  has_point |= number->has_point || number->has_exponent;
  grouped |= number->grouped;
  is_finite &= number->finite;
  whole_digits = std::max(whole_digits, number->whole_digits());
  scale = std::max(scale, number->scale);
  if (number->significant_digits <= 15 && !number->has_exponent) return;
  const CellRule as_long{.type = {.id = TypeId::kLong}, .decimal_point = point, .takes_groups = true};
  const CellRule as_double{
      .type = {.id = TypeId::kDouble}, .decimal_point = point, .takes_groups = true, .takes_point = true};
  exceeds_long |= !as_long.read(cell);
  exceeds_double |= !as_double.read(cell);
}

void ColumnProfile::NumberReading::merge(const NumberReading& later) {
  Reading::merge(later);
  adorned.keep_first(later.adorned);
  marked.keep_first(later.marked);
  has_point |= later.has_point;
  grouped |= later.grouped;
  is_finite &= later.is_finite;
  exceeds_long |= later.exceeds_long;
  exceeds_double |= later.exceeds_double;
  whole_digits = std::max(whole_digits, later.whole_digits);
  scale = std::max(scale, later.scale);
}

void ColumnProfile::MomentReading::add(const std::optional<Moment>& moment, std::string_view cell,
                                       const Place& place) {
  count(moment.has_value(), cell, place);
  if (!moment) return;
  (moment->offset_seconds ? zoned : naive).keep_first(cell, place);
  has_time |= moment->nanos.has_value();
  if (moment->nanos.value_or(0) % 1000 != 0) nanos.keep_first(cell, place);
}

void ColumnProfile::MomentReading::merge(const MomentReading& later) {
  Reading::merge(later);
  naive.keep_first(later.naive);
  zoned.keep_first(later.zoned);
  nanos.keep_first(later.nanos);
  has_time |= later.has_time;
}

ColumnProfile::ColumnProfile(std::string name, std::vector<sql::DateFormat> date_formats)
    : name_(std::move(name)), date_formats_(std::move(date_formats)) {}

void ColumnProfile::add(std::string_view cell, const Place& place) {
  if (cell.empty()) return;
  cell = trimmed(cell);
  if (cell.empty()) {
    ++blanks_;
    return;
  }
  if (is_null_word(cell)) {
    ++null_words_;
    null_word_.keep_first(cell, place);
    return;
  }
  ++values_;
  booleans_.count(cell.size() >= 4 && cell.size() <= 5 && !is_digit(cell.back()) && parse_boolean(cell), cell,
                  place);
  // "12:30" alone may as well be a score or a lap time.
  const std::optional<int64_t> time = cell.size() >= 7 ? parse_time(cell) : std::nullopt;
  times_.count(time && *time % 1000 == 0, cell, place);
  numbers_[0].add(cell, '.', place);
  numbers_[1].add(cell, ',', place);
  const auto dots = std::ranges::count(cell.substr(0, 31), '.');
  dot_counts_ |= uint32_t{1} << dots;
  dotted_ += dots > 0 ? 1 : 0;
  if (dots == 3 && is_ip_address(cell)) {
    ++addresses_;
    address_.keep_first(cell, place);
  }

  std::optional<Moment> day_first = parse_moment(cell, DateOrder::kUnknown, date_formats_);
  std::optional<Moment> month_first = day_first;
  if (!day_first && cell.size() >= 8 && is_digit(cell.front())) {
    day_first = parse_moment(cell, DateOrder::kDayFirst);
    month_first = parse_moment(cell, DateOrder::kMonthFirst);
    if (day_first || month_first) unordered_date_.keep_first(cell, place);
    if (day_first && month_first && day_first->days != month_first->days)
      ambiguous_date_.keep_first(cell, place);
  }
  if (!day_first && !month_first && is_date_with_short_year(cell)) {
    ++short_years_;
    short_year_.keep_first(cell, place);
  }
  moments_[0].add(day_first, cell, place);
  moments_[1].add(month_first, cell, place);
}

void ColumnProfile::merge(const ColumnProfile& later) {
  values_ += later.values_;
  null_words_ += later.null_words_;
  blanks_ += later.blanks_;
  null_word_.keep_first(later.null_word_);
  unordered_date_.keep_first(later.unordered_date_);
  ambiguous_date_.keep_first(later.ambiguous_date_);
  short_years_ += later.short_years_;
  short_year_.keep_first(later.short_year_);
  dotted_ += later.dotted_;
  addresses_ += later.addresses_;
  address_.keep_first(later.address_);
  dot_counts_ |= later.dot_counts_;
  booleans_.merge(later.booleans_);
  times_.merge(later.times_);
  for (size_t i = 0; i < 2; ++i) {
    numbers_[i].merge(later.numbers_[i]);
    moments_[i].merge(later.moments_[i]);
  }
}

Conventions ColumnProfile::settle(const std::vector<ColumnProfile>& columns, Conventions given) {
  // Whether some column fits reading `i` and not the other.
  const auto shows_point = [&](size_t i) {
    return std::ranges::any_of(columns, [&](const ColumnProfile& column) {
      const NumberReading& reading = column.numbers_[i];
      return !reading.misfit && reading.has_point && column.numbers_[1 - i].misfit;
    });
  };
  const auto shows_order = [&](size_t i) {
    return std::ranges::any_of(columns, [&](const ColumnProfile& column) {
      return !column.moments_[i].misfit && column.moments_[1 - i].misfit;
    });
  };
  if (!given.decimal_point && shows_point(0) != shows_point(1))
    given.decimal_point = shows_point(0) ? '.' : ',';
  if (given.date_order == DateOrder::kUnknown && shows_order(0) != shows_order(1)) {
    given.date_order = shows_order(0) ? DateOrder::kDayFirst : DateOrder::kMonthFirst;
  }
  return given;
}

char ColumnProfile::choose_point(const Conventions& conventions) const {
  if (conventions.decimal_point) return *conventions.decimal_point;
  const NumberReading& point = numbers('.');
  const NumberReading& comma = numbers(',');
  if (comma.fits < point.fits) return '.';
  if (comma.fits > point.fits && comma.has_point) return ',';
  // Amounts vary in length, where codes such as 555.123.456 do not.
  if (comma.fits > point.fits && conventions.may_be_european && !std::has_single_bit(dot_counts_)) return ',';
  const Example& marked = comma.has_point ? comma.marked : point.marked ? point.marked : comma.marked;
  if (!marked || (!comma.has_point && !conventions.may_be_european)) return '.';
  fail(
      ErrorKind::kInvalidInput,
      "{}: column {}: the mark in {} may start a fraction or set off thousands. Say which mark starts a "
      "fraction, with --decimal-separator . or --decimal-separator , or keep the text with --type {}=VARCHAR",
      marked.place.to_string(), name_, show_cell(marked.text), name_);
}

DateOrder ColumnProfile::choose_order(const Conventions& conventions) const {
  if (conventions.date_order != DateOrder::kUnknown || !unordered_date_) return conventions.date_order;
  const MomentReading& day_first = moments(DateOrder::kDayFirst);
  const MomentReading& month_first = moments(DateOrder::kMonthFirst);
  if (day_first.fits != month_first.fits) {
    return day_first.fits > month_first.fits ? DateOrder::kDayFirst : DateOrder::kMonthFirst;
  }
  // Either order gives the same dates so far, but it might not for those still unseen.
  if (!ambiguous_date_ && !day_first.misfit) return DateOrder::kSameEitherWay;
  const Example& example = ambiguous_date_ ? ambiguous_date_ : unordered_date_;
  fail(ErrorKind::kInvalidInput,
       "{}: column {}: the dates do not show whether the day or the month comes first in {}. Say which: "
       "--date-order day-first or --date-order month-first",
       example.place.to_string(), name_, show_cell(example.text));
}

Type ColumnProfile::text_because(const Example& example, std::string_view reason,
                                 std::vector<std::string>& notes) const {
  notes.push_back(fmt::format("Column {} is text because {} ({}) {}. --type gives it another type.", name_,
                              show_cell(example.text), example.place.to_string(), reason));
  return {.id = TypeId::kString};
}

// A stray cell among many good ones is a bad row. Many such cells make a text column.
Type ColumnProfile::mixed_type(const Reading& best, std::string_view kind,
                               std::vector<std::string>& notes) const {
  const int64_t misfits = values_ - best.fits;
  if (best.fits <= misfits) return {.id = TypeId::kString};
  if (misfits > 1 && misfits * 100 > values_)
    return text_because(best.misfit, fmt::format("is not {}", kind), notes);
  fail(ErrorKind::kInvalidInput,
       "{}: column {}: {} is not {}, as {} of its {} values are. Correct the line, read that text as NULL "
       "with --null, keep the column as text with --type {}=VARCHAR, or leave out closing lines with "
       "--skip-footer",
       best.misfit.place.to_string(), name_, show_cell(best.misfit.text), kind, best.fits, values_, name_);
}

Type ColumnProfile::number_type(const Conventions& conventions, std::vector<std::string>& notes) const {
  const NumberReading& either = numbers_[numbers_[1].fits > numbers_[0].fits ? 1 : 0];
  if (either.adorned) return text_because(either.adorned, "would lose a character as a number", notes);
  const NumberReading& reading = numbers(choose_point(conventions));
  if (reading.misfit) {
    if (!either.misfit) return text_because(reading.misfit, "is spelled unlike the other numbers", notes);
    return mixed_type(reading, "a number", notes);
  }
  const bool is_whole = !reading.has_point && reading.is_finite;
  if (is_whole && !reading.exceeds_long) return {.id = TypeId::kLong};
  if (!is_whole && !reading.exceeds_double) return {.id = TypeId::kDouble};
  if (reading.is_finite && reading.whole_digits + reading.scale <= kMaxDecimalDigits) {
    return {.id = TypeId::kDecimal, .precision = kMaxDecimalDigits, .scale = reading.scale};
  }
  notes.push_back(fmt::format("Column {} is text because no numeric type holds all its digits.", name_));
  return {.id = TypeId::kString};
}

Type ColumnProfile::moment_type(std::vector<std::string>& notes) const {
  const MomentReading& reading = best_moments();
  if (reading.misfit) return mixed_type(reading, "a date", notes);
  if (reading.nanos) return text_because(reading.nanos, "is finer than a timestamp's microseconds", notes);
  if (reading.zoned && reading.naive) {
    fail(ErrorKind::kInvalidInput,
         "{}: column {}: {} has no time zone, while {} has one. --type {}=TIMESTAMPTZ reads such times in "
         "the session's zone",
         reading.naive.place.to_string(), name_, show_cell(reading.naive.text), show_cell(reading.zoned.text),
         name_);
  }
  if (reading.zoned) return {.id = TypeId::kTimestampTz};
  return {.id = reading.has_time ? TypeId::kTimestamp : TypeId::kDate};
}

Type ColumnProfile::infer_type(const Conventions& conventions, std::vector<std::string>& notes) const {
  const int64_t numbers = std::max(numbers_[0].fits, numbers_[1].fits);
  const int64_t best = std::max({best_moments().fits, numbers, booleans_.fits, times_.fits});
  if (short_years_ * 2 > values_) {
    notes.push_back(fmt::format(
        "Column {} is text because {} ({}) has no four-digit year. If it is a date, give its spelling, as in "
        "--date-format %d/%m/%y.",
        name_, show_cell(short_year_.text), short_year_.place.to_string()));
  }
  if (best * 2 <= values_) return {.id = TypeId::kString};
  if (addresses_ * 2 > dotted_) return text_because(address_, "looks like an IP address", notes);
  if (best == best_moments().fits) return moment_type(notes);
  if (best == numbers) return number_type(conventions, notes);
  if (best == booleans_.fits) {
    return booleans_.misfit ? mixed_type(booleans_, "true or false", notes) : Type{.id = TypeId::kBoolean};
  }
  return times_.misfit ? mixed_type(times_, "a time", notes) : Type{.id = TypeId::kTime};
}

CellRule ColumnProfile::rule_for(const Type& type, const Conventions& conventions) const {
  CellRule rule{.type = type, .date_formats = date_formats_, .takes_null_words = null_words_ > 0};
  if (is_number(type)) {
    rule.decimal_point = choose_point(conventions);
    const NumberReading& reading = numbers(rule.decimal_point);
    rule.takes_groups = reading.grouped;
    rule.takes_point = reading.has_point;
  } else if (is_moment(type)) {
    rule.date_order = choose_order(conventions);
    rule.takes_midnight = best_moments().has_time;
  }
  return rule;
}

bool ColumnProfile::holds_only_moments() const {
  return values_ > 0 && null_words_ == 0 && !best_moments().misfit;
}

std::optional<std::string> ColumnProfile::null_word_note() const {
  if (null_words_ == 0) return std::nullopt;
  return fmt::format("Column {}: {} was read as NULL.", name_, show_cell(null_word_.text));
}

}  // namespace skipstone::ingest
