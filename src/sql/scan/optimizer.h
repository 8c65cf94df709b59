// What is done to a plan's scans once DuckDB has optimized it.
//
// Until then they refuse table filters, so that every filter of the query arrives whole, as an expression.
// Only now are they opened to the keys of joins and the bound of an ORDER BY ... LIMIT, and made to answer
// COUNT, MIN and MAX from statistics.
#pragma once

#include <duckdb/optimizer/optimizer.hpp>
#include <vector>

namespace skipstone::sql {

// Before optimization. DuckDB would turn TRY_CAST(big AS INT) > 0 into big > 0, which passes more rows.
void keep_try_casts(duckdb::LogicalOperator& plan);

void finish_scans(duckdb::Optimizer& optimizer, duckdb::LogicalOperator& plan);

std::vector<duckdb::LogicalGet*> scans_in(duckdb::LogicalOperator& plan);  // ours, from left to right

}  // namespace skipstone::sql
