// The tests of rows that the scan asks DuckDB to run. Each holds state, and serves one thread.
#pragma once

#include "scan/rows/row_group_scan.h"
#include "sql/scan/binding.h"
#include "sql/scan/join_filters.h"

namespace skipstone::sql {

// The filters must outlive the tests.
std::vector<scan::RowTest> expression_tests(duckdb::ClientContext& context, const ScanBinding& binding,
                                            size_t first);
scan::RowTest join_key_test(duckdb::ClientContext& context, const JoinFilters::KeySet& keys,
                            const iceberg::Schema& schema);

}  // namespace skipstone::sql
