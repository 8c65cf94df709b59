// DuckDB computes the values of all a MERGE's clauses for every joined row. So a cast fails on rows that the
// condition of its clause excludes.
#pragma once

#include <duckdb/main/database.hpp>

namespace skipstone::sql {

// Adds an optimizer pass that makes each clause of a MERGE into a table of ours compute its own condition and
// values.
void compute_in_merge_clauses(duckdb::DatabaseInstance& database);

}  // namespace skipstone::sql
