// DuckDB pushes the keys of a join, and the bound of an ORDER BY ... LIMIT, into the scans below a DISTINCT
// ON. Where that removes the first row of a group, DISTINCT ON gives another in its place.
#pragma once

#include <duckdb/planner/logical_operator.hpp>

namespace skipstone::sql {

// For an optimized plan, once all runtime filters are connected. Disconnects those.
void keep_runtime_filters_above_distinct_on(duckdb::LogicalOperator& plan);

}  // namespace skipstone::sql
