// Has the text of an EXPLAIN ANALYZE give each operator's estimated rows, where DuckDB gives only the actual.
#pragma once

#include <duckdb/optimizer/optimizer.hpp>

namespace skipstone::sql {

void show_estimates(duckdb::Optimizer& optimizer, duckdb::unique_ptr<duckdb::LogicalOperator>& plan);

}  // namespace skipstone::sql
