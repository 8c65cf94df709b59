// A point in time that a statement names, such as that of AT (TIMESTAMP => ...).
#pragma once

#include <chrono>
#include <duckdb/common/types/value.hpp>

namespace skipstone::sql {

// Since 1970 in UTC. A time without a zone is in the session's. Fails on NULL and on what is no time.
std::chrono::microseconds instant_of(duckdb::ClientContext& context, const duckdb::Value& given);

}  // namespace skipstone::sql
