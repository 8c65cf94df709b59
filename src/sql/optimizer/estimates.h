// What DuckDB's optimizer is told of a scan. Bounds and the absence of NULLs are promises, and so come from
// the manifests. Row counts and distinct counts are guesses.
#pragma once

#include "sql/scan/binding.h"

namespace skipstone::sql {

// After the filters that the scan has taken over, which DuckDB therefore does not discount again. Remembered.
stats::Estimate estimate_of(duckdb::ClientContext& context, const ScanBinding& binding);
// That estimate, or the true size if the scan is staged for it.
duckdb::unique_ptr<duckdb::NodeStatistics> count_rows(duckdb::ClientContext& context,
                                                      const ScanBinding& binding);
duckdb::unique_ptr<duckdb::BaseStatistics> describe_column(duckdb::ClientContext& context,
                                                           const ScanBinding& binding,
                                                           duckdb::column_t column);

const stats::TableStatistics& knowledge_of(duckdb::ClientContext& context, const ScanBinding& binding);

}  // namespace skipstone::sql
