// Finds the scanned columns that a query's joins compare, and has stats/join_keys.h guess at their values.
#pragma once

#include <duckdb/planner/logical_operator.hpp>

namespace skipstone::sql {

// Before optimization. Sets each scan's distinct counts and joined ranges.
void describe_join_keys(duckdb::LogicalOperator& plan);

}  // namespace skipstone::sql
