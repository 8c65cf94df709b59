// What DuckDB's optimizer is told of a scan. Bounds and the absence of NULLs are promises, and so come from
// the manifests. Row counts and distinct counts are guesses.
#pragma once

#include "sql/scan/binding.h"

namespace skipstone::sql {

// Empty when they are switched off, or cannot be read: statistics are advice, and table_stats says what is
// wrong.
stats::TableStatistics statistics_for(duckdb::ClientContext& context, const ScanTarget& target);

// Chooses the files by the binding's filters and estimates the rows that pass, or counts them in a stage.
void plan_read(duckdb::ClientContext& context, ScanBinding& binding);

// After the filters that the scan has taken over, which DuckDB therefore does not discount again.
duckdb::unique_ptr<duckdb::NodeStatistics> count_rows(const ScanBinding& binding);
duckdb::unique_ptr<duckdb::BaseStatistics> describe_column(duckdb::ClientContext& context,
                                                           const ScanBinding& binding,
                                                           duckdb::column_t column);

// What the optimizer would be told of a scan with this WHERE clause.
double estimate_condition(duckdb::ClientContext& context, ScanTarget target, const std::string& condition);

}  // namespace skipstone::sql
