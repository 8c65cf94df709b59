// Connects scans to the filters that only a running query can give: the keys of a join, and the bound of an
// ORDER BY ... LIMIT. For an optimized plan.
#pragma once

#include <duckdb/optimizer/optimizer.hpp>
#include <duckdb/planner/operator/logical_top_n.hpp>

namespace skipstone::sql {

void connect_join_filters(duckdb::Optimizer& optimizer, duckdb::LogicalOperator& plan);
void connect_top_n(duckdb::LogicalTopN& top);

}  // namespace skipstone::sql
