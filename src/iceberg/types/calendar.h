// The proleptic Gregorian calendar in UTC, over the whole range of Iceberg's dates and timestamps.
#pragma once

#include <chrono>
#include <cstdint>

#include "iceberg/types/schema.h"

namespace skipstone::iceberg {

constexpr int64_t kSecondsPerDay = 86'400;

// The divisor is positive.
constexpr int64_t floor_div(int64_t value, int64_t divisor) {
  return value / divisor - (value % divisor < 0 ? 1 : 0);
}
constexpr int64_t floor_mod(int64_t value, int64_t divisor) {
  return value % divisor + (value % divisor < 0 ? divisor : 0);
}

inline bool is_timestamp(const Type& type) {
  return type.id >= TypeId::kTimestamp && type.id <= TypeId::kTimestampTzNs;
}

// Of a time or a timestamp.
inline int64_t ticks_per_second(const Type& type) {
  return type.id == TypeId::kTimestampNs || type.id == TypeId::kTimestampTzNs ? 1'000'000'000 : 1'000'000;
}

struct CivilDate {
  int64_t year;
  unsigned month;  // 1 to 12
  unsigned day;
};

inline CivilDate civil_date(int64_t days_since_epoch) {
  // The standard calendar ends at the year 32767, but repeats itself every 400 years.
  constexpr int64_t kDaysPerCycle = 146'097;
  const std::chrono::year_month_day date(
      std::chrono::sys_days(std::chrono::days(floor_mod(days_since_epoch, kDaysPerCycle))));
  return {static_cast<int>(date.year()) + 400 * floor_div(days_since_epoch, kDaysPerCycle),
          static_cast<unsigned>(date.month()), static_cast<unsigned>(date.day())};
}

}  // namespace skipstone::iceberg
