// The tests of rows that the scan asks DuckDB to run. Each holds state, and serves one thread.
#pragma once

#include <duckdb/planner/filter/bloom_filter.hpp>

#include "scan/rows/row_group_scan.h"
#include "sql/scan/binding.h"

namespace skipstone::sql {

// The filters must outlive the tests.
std::vector<scan::RowTest> expression_tests(duckdb::ClientContext& context, const ScanBinding& binding,
                                            size_t first);
scan::RowTest join_key_test(duckdb::ClientContext& context, const duckdb::BFTableFilter& keys,
                            const iceberg::Field& field);

// The Bloom filters of join keys within a filter that arrived at run time.
void find_join_keys(const duckdb::TableFilter& filter, std::vector<const duckdb::BFTableFilter*>& found);

}  // namespace skipstone::sql
