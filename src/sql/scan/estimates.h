// What DuckDB's optimizer is told about a scan, from the manifests of the files that its filter leaves.
//
// Row and distinct counts are guesses. Bounds and NULL flags are promises, on which DuckDB narrows types and
// drops filters, so they are given only for exact numbers and times, and never with skipping off.
#pragma once

#include "sql/scan/binding.h"

namespace skipstone::sql {

duckdb::unique_ptr<duckdb::NodeStatistics> estimate_rows(duckdb::ClientContext& context, const ScanBinding& binding);
// Null for a hidden or nested column.
duckdb::unique_ptr<duckdb::BaseStatistics> describe_column(duckdb::ClientContext& context, const ScanBinding& binding,
                                                           duckdb::column_t column);

// Columns that the plan equates have at most as many distinct values in common as the poorest of them. DuckDB
// goes by the richest, so each is told the poorest's count. Call it before the plan is optimized.
void share_distinct_counts(duckdb::LogicalOperator& plan);

}  // namespace skipstone::sql
