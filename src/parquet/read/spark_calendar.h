// Dates and timestamps that Spark wrote in its legacy calendar, which is Julian before 1582-10-15.
//
// Spark says so in the footer. It means the year, month and day that the stored number has in that calendar,
// and Iceberg's calendar is Gregorian throughout. For a timestamp before 1900 it also applied the writer's
// time zone by other rules than today's, which only Java has, so such a value is readable only if that zone
// was UTC.
#pragma once

#include <parquet/type_fwd.h>

#include <cstdint>

namespace skipstone::parquet {

// In days since 1970. From these on, both calendars give a stored date, or a stored timestamp, the same
// meaning.
constexpr int64_t kFirstGregorianDay = -141'427;    // 1582-10-15
constexpr int64_t kFirstStandardTimeDay = -25'567;  // 1900-01-01

enum class Calendar : uint8_t {
  kGregorian,
  kLegacy,             // a date, or a timestamp written in UTC
  kLegacyInOtherZone,  // or in one that the footer does not name
};

// Of a column of dates or timestamps.
Calendar calendar_of(const ::parquet::FileMetaData& footer, int leaf);

// The Gregorian day with the same year, month and day of the month. As in Spark, a 29 February that only the
// Julian calendar has becomes 1 March, so order is kept.
int64_t to_gregorian_day(int64_t legacy_day);

}  // namespace skipstone::parquet
