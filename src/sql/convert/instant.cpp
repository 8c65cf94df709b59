#include "sql/convert/instant.h"

#include "base/error.h"

namespace skipstone::sql {

std::chrono::microseconds instant_of(duckdb::ClientContext& context, const duckdb::Value& given) {
  std::string problem;
  const auto instant = given.TryCastAs(context, duckdb::LogicalType::TIMESTAMP_TZ, &problem);
  // ICU's cast reports success, and gives NULL, for a text that it cannot read.
  if (!instant || instant->IsNull())
    fail(ErrorKind::kInvalidInput, "{} is not a point in time, such as '2024-03-01 12:00'",
         given.ToSQLString());
  return std::chrono::microseconds(instant->GetValueUnsafe<int64_t>());
}

}  // namespace skipstone::sql
