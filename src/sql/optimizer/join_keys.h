// Guesses about the columns that a query's joins equate, from which DuckDB sizes those joins.
//
// DuckDB divides the product of two inputs by the greater of their keys' distinct counts. That is right only
// within the range that the keys share, so both the counts and the inputs' estimates are taken within it. A
// key without statistics is taken to have no more values than its partner, as a foreign key has.
#pragma once

#include <duckdb/planner/logical_operator.hpp>

namespace skipstone::sql {

// Before optimization. Sets each scan's distinct_counts and joined_ranges.
void describe_join_keys(duckdb::ClientContext& context, duckdb::LogicalOperator& plan);

}  // namespace skipstone::sql
