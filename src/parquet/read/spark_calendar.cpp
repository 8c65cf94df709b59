#include "parquet/read/spark_calendar.h"

#include <arrow/util/key_value_metadata.h>
#include <parquet/metadata.h>
#include <parquet/schema.h>

#include "iceberg/types/calendar.h"

namespace skipstone::parquet {

using iceberg::floor_div;

Calendar calendar_of(const ::parquet::FileMetaData& footer, int leaf) {
  const auto& keys = footer.key_value_metadata();
  if (!keys) return Calendar::kGregorian;
  const ::parquet::ColumnDescriptor& column = *footer.schema()->Column(leaf);
  const ::parquet::LogicalType& logical = *column.logical_type();
  const bool is_int96 = column.physical_type() == ::parquet::Type::INT96;
  // Spark's timestamps without a zone came after it had changed calendars.
  const bool is_instant =
      is_int96 || (logical.is_timestamp() &&
                   static_cast<const ::parquet::TimestampLogicalType&>(logical).is_adjusted_to_utc());
  if (!is_instant && !logical.is_date()) return Calendar::kGregorian;

  const auto text_of = [&](const char* key) { return keys->Contains(key) ? *keys->Get(key) : std::string(); };
  // Earlier versions knew no other calendar, and so do not name theirs. Spark, too, compares versions as
  // text.
  const std::string version = text_of("org.apache.spark.version");
  const bool is_old = !version.empty() && version < (is_int96 ? "3.1.0" : "3.0.0");
  if (!is_old &&
      !keys->Contains(is_int96 ? "org.apache.spark.legacyINT96" : "org.apache.spark.legacyDateTime"))
    return Calendar::kGregorian;
  const std::string zone = text_of("org.apache.spark.timeZone");
  const bool is_utc = zone == "UTC" || zone == "Etc/UTC" || zone == "GMT" || zone == "Z";
  return !is_instant || is_utc ? Calendar::kLegacy : Calendar::kLegacyInOtherZone;
}

int64_t to_gregorian_day(int64_t legacy_day) {
  if (legacy_day >= kFirstGregorianDay) return legacy_day;
  // The Gregorian calendar leaves out the leap day of three centuries in four. The two agree in the century
  // that begins on 1 March 200.
  constexpr int64_t kJulianFirstOfMarchInYear0 = -719'470;
  constexpr int64_t kDaysPerJulianCentury = 36'525;
  const int64_t century = floor_div(legacy_day - kJulianFirstOfMarchInYear0, kDaysPerJulianCentury);
  return legacy_day + 2 - (century - floor_div(century, 4));
}

}  // namespace skipstone::parquet
