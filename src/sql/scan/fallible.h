// Which expressions may fail on a value, and so must not see rows that a filter or a delete has removed.
//
// DuckDB's own CanThrow() misses most functions that do. Here a function may fail unless it is known not to.
#pragma once

#include <duckdb/planner/expression.hpp>

namespace skipstone::sql {

bool can_fail(const duckdb::Expression& expression);

// DuckDB runs any other function on all of a dictionary's entries, whichever rows are left.
void mark_fallible(duckdb::Expression& expression);

}  // namespace skipstone::sql
