// What we add to EXPLAIN. EXPLAIN SKIPPING runs skipstone_explain_skipping('SELECT ...'), which plans the
// statement and consults statistics, but reads no data page.
#pragma once

#include <duckdb/main/extension/extension_loader.hpp>
#include <duckdb/optimizer/optimizer.hpp>

namespace skipstone::sql {

void register_explain_skipping(duckdb::ExtensionLoader& loader);

// Has the text of an EXPLAIN ANALYZE give each operator's estimated rows, where DuckDB gives only the actual.
void show_estimates(duckdb::Optimizer& optimizer, duckdb::unique_ptr<duckdb::LogicalOperator>& plan);

}  // namespace skipstone::sql
