// What is done to a plan's scans before DuckDB optimizes it, and after.
//
// Meanwhile they refuse table filters, so that every filter of the query arrives whole, as an expression.
// Only afterwards are they opened to the keys of joins and the bound of an ORDER BY ... LIMIT, and made to
// answer COUNT, MIN and MAX from statistics.
#pragma once

#include <duckdb/optimizer/optimizer.hpp>
#include <vector>

namespace skipstone::sql {

void prepare_scans(duckdb::ClientContext& context, duckdb::LogicalOperator& plan);
void finish_scans(duckdb::Optimizer& optimizer, duckdb::LogicalOperator& plan);

std::vector<duckdb::LogicalGet*> scans_in(duckdb::LogicalOperator& plan);  // ours, from left to right

}  // namespace skipstone::sql
