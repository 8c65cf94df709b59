// Dates and times as people and programs spell them. Each parser takes the whole text or nothing.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string_view>

#include "sql/convert/text.h"

namespace skipstone::ingest {

constexpr int64_t kMicrosPerSecond = 1'000'000;
constexpr int64_t kMicrosPerDay = 86'400 * kMicrosPerSecond;

// How to read 01/02/2024. Dates that start with their year, or name their month, are read under any order.
enum class DateOrder { kUnknown, kDayFirst, kMonthFirst, kSameEitherWay };

// A date, with the time and the offset that its text has.
using Moment = sql::DateFormat::Fields;

// The user's `formats` are tried first.
std::optional<Moment> parse_moment(std::string_view text, DateOrder order,
                                   std::span<const sql::DateFormat> formats = {});
bool is_date_with_short_year(std::string_view text);       // 1/3/24, 1-Mar-24 12:00
std::optional<int64_t> parse_time(std::string_view text);  // to nanoseconds since midnight

}  // namespace skipstone::ingest
