// ISO 8601, which most files use, goes to Arrow's parsers for their speed. Other spellings go to strptime.
#include "ingest/text/dates.h"

#include <arrow/util/value_parsing.h>
#include <fmt/chrono.h>

#include <algorithm>
#include <chrono>

#include "base/text.h"
#include "ingest/text/spelling.h"

namespace skipstone::ingest {
namespace {

using sql::DateFormat;
using Formats = std::vector<DateFormat>;

constexpr size_t kShortestDate = 8;  // 1/3/2024
constexpr size_t kLongestMoment = 64;

Formats formats_of(std::initializer_list<std::string> spellings) {
  return {spellings.begin(), spellings.end()};
}

// The spellings of a date whose parts one mark sets apart.
struct MarkedFormats {
  Formats year_first;
  Formats month_named;
  Formats day_first;
  Formats month_first;

  explicit MarkedFormats(char mark) {
    const auto with_mark = [&](std::string spelling) {
      std::ranges::replace(spelling, '-', mark);
      return DateFormat(spelling);
    };
    year_first = {with_mark("%Y-%b-%d"), with_mark("%Y-%B-%d")};
    month_named = {with_mark("%d-%b-%Y"), with_mark("%d-%B-%Y")};
    if (mark == ' ') return;
    year_first.insert(year_first.begin(), with_mark("%Y-%m-%d"));
    day_first = {with_mark("%d-%m-%Y")};
    month_first = {with_mark("%m-%d-%Y")};
  }
};

std::optional<Moment> parse_any(std::string_view text, std::span<const DateFormat> formats) {
  for (const DateFormat& format : formats) {
    if (std::optional<Moment> moment = format.parse(text)) return moment;
  }
  return std::nullopt;
}

std::optional<Moment> parse_marked_date(std::string_view text, DateOrder order) {
  static constexpr std::string_view kMarks = "-/. ";
  static const std::array kFormats = {MarkedFormats('-'), MarkedFormats('/'), MarkedFormats('.'),
                                      MarkedFormats(' ')};
  const size_t digits = std::ranges::find_if_not(text, is_digit) - text.begin();
  if (digits + 1 >= text.size() || kMarks.find(text[digits]) == std::string_view::npos) return std::nullopt;
  const MarkedFormats& formats = kFormats[kMarks.find(text[digits])];
  if (digits == 4) return parse_any(text, formats.year_first);
  if (!is_digit(text[digits + 1])) return parse_any(text, formats.month_named);
  if (order == DateOrder::kUnknown) return std::nullopt;
  const auto date =
      parse_any(text, order == DateOrder::kMonthFirst ? formats.month_first : formats.day_first);
  if (!date || order != DateOrder::kSameEitherWay) return date;
  const auto swapped = parse_any(text, formats.month_first);
  return swapped && swapped->days == date->days ? date : std::nullopt;
}

std::optional<int64_t> parse_date(std::string_view text, DateOrder order) {
  static const Formats kMonthLeads =
      formats_of({"%b %d, %Y", "%B %d, %Y", "%b %d %Y", "%B %d %Y", "%b. %d, %Y", "%b. %d %Y"});
  if (std::chrono::days days; text.size() == 10 && arrow::internal::ParseYYYY_MM_DD(text.data(), &days))
    return days.count();
  if (text.size() < kShortestDate) return std::nullopt;
  if (const size_t at = text.find("Sept"); at != std::string_view::npos && text.substr(at + 4, 1) != "e")
    return parse_date(std::string(text).erase(at + 3, 1), order);
  const std::optional<Moment> date =
      is_digit(text.front()) ? parse_marked_date(text, order) : parse_any(text, kMonthLeads);
  // strptime's %Y takes 24 for the year 24.
  return date && date->year >= 1000 ? std::optional(date->days) : std::nullopt;
}

// "Friday, 1 March 2024", if that day was one.
std::optional<Moment> parse_with_weekday(std::string_view text, DateOrder order) {
  const size_t comma = text.find(", ");
  if (comma < 3 || comma == std::string_view::npos || comma + 2 == text.size()) return std::nullopt;
  const std::optional<Moment> moment = parse_moment(text.substr(comma + 2), order);
  if (!moment) return std::nullopt;
  const std::chrono::weekday day{std::chrono::sys_days(std::chrono::days(moment->days))};
  const bool agrees = equals_ignoring_case(text.substr(0, comma), fmt::format("{:%A}", day).substr(0, comma));
  return agrees ? moment : std::nullopt;
}

// Takes the offset off the end of a time.
std::optional<int> take_offset(std::string_view& time) {
  static const DateFormat kOffset("%z");
  constexpr int kLargestOffset = 18 * 3600;
  const size_t start =
      std::ranges::find_if(
          time, [](char c) { return c == '+' || c == '-' || c == 'Z' || c == 'z' || c == 'U' || c == 'G'; }) -
      time.begin();
  const std::string_view zone = time.substr(start);
  std::optional<int> offset;
  if (zone == "Z" || zone == "z" || zone == "UTC" || zone == "GMT") {
    offset = 0;
  } else if (const std::optional<Moment> parsed = zone.empty() ? std::nullopt : kOffset.parse(zone)) {
    if (std::abs(*parsed->offset_seconds) <= kLargestOffset) offset = parsed->offset_seconds;
  }
  if (offset) time = trimmed(time.substr(0, start));
  return offset;
}

}  // namespace

std::optional<Moment> parse_moment(std::string_view text, DateOrder order,
                                   std::span<const DateFormat> formats) {
  if (std::optional<Moment> moment = parse_any(text, formats)) return moment;
  if (text.size() < kShortestDate || text.size() > kLongestMoment) return std::nullopt;
  if (!is_digit(text.front())) {
    if (std::ranges::none_of(text, is_digit)) return std::nullopt;
    if (std::optional<Moment> moment = parse_with_weekday(text, order)) return moment;
  }
  Moment moment;
  if (const size_t colon = text.size() > 10 ? text.find(':') : std::string_view::npos;
      colon != std::string_view::npos) {
    const size_t gap = text.find_last_of("T ", colon);
    if (gap == std::string_view::npos || gap == 0) return std::nullopt;
    std::string_view time = text.substr(gap + 1);
    moment.offset_seconds = take_offset(time);
    moment.nanos = parse_time(time);
    if (!moment.nanos) return std::nullopt;
    text = text.substr(0, text[gap - 1] == ',' ? gap - 1 : gap);
  }
  const std::optional<int64_t> days = parse_date(text, order);
  if (!days) return std::nullopt;
  moment.days = *days;
  return moment;
}

bool is_date_with_short_year(std::string_view text) {
  const size_t end = std::min(text.find(' '), text.size());
  if (end < 6 || end > 9 || !is_digit(text.front()) || is_digit(text[end - 3])) return false;
  const std::string whole = std::string(text).insert(end - 2, "20");
  return parse_moment(whole, DateOrder::kDayFirst) || parse_moment(whole, DateOrder::kMonthFirst);
}

std::optional<int64_t> parse_time(std::string_view text) {
  namespace iso = arrow::internal::detail;
  static const Formats kTimes =
      formats_of({"%H:%M", "%H:%M:%S", "%I:%M %p", "%I:%M:%S %p", "%H:%M:%S.%n", "%H:%M:%S,%n", "%I:%M%p",
                  "%I:%M:%S%p", "%I:%M:%S.%n %p", "%I:%M:%S.%n%p"});
  if (std::chrono::seconds seconds; text.size() >= 8 && iso::ParseHH_MM_SS(text.data(), &seconds)) {
    uint32_t nanos = 0;
    if (text.size() == 8 ||
        (text.size() > 9 && text[8] == '.' &&
         iso::ParseSubSeconds(text.data() + 9, text.size() - 9, arrow::TimeUnit::NANO, &nanos))) {
      return std::chrono::nanoseconds(seconds).count() + nanos;
    }
  }
  // strptime would also take a single digit for the minutes or the seconds, as in the ratio 16:9.
  const size_t colon = text.substr(0, 3).find(':');
  if (colon == std::string_view::npos) return std::nullopt;
  for (size_t at = colon; at != std::string_view::npos; at = text.find(':', at + 1)) {
    if (at + 2 >= text.size() || !is_digit(text[at + 2])) return std::nullopt;
  }
  const std::optional<Moment> time = parse_any(text, kTimes);
  return time ? time->nanos : std::nullopt;
}

}  // namespace skipstone::ingest
