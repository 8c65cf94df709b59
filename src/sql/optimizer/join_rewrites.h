// Rewrites joins into equal ones that can hand their keys to a scan.
//
// DuckDB turns a subquery into a join on IS NOT DISTINCT FROM, or into a mark join below a filter, and
// neither hands over its keys. It simplifies most of them, but not those for which it would have to see into
// our scans.
#pragma once

#include <duckdb/planner/logical_operator.hpp>

namespace skipstone::sql {

// For an optimized plan, before its runtime filters are connected.
void simplify_joins(duckdb::LogicalOperator& plan);

}  // namespace skipstone::sql
