// From DuckDB's filters to predicates that statistics can judge.
//
// Every row that passes the filter passes the predicate. Where the predicate has no opaque leaf, the reverse
// holds too.
#pragma once

#include <duckdb/planner/expression.hpp>
#include <duckdb/planner/table_filter.hpp>
#include <functional>
#include <string>

#include "prune/predicate.h"

namespace skipstone::sql {

// The top-level field that a column reference (by binding or by index) stands for; null for any other.
using FieldOfColumn = std::function<const iceberg::Field*(const duckdb::Expression& reference)>;

prune::Predicate translate_filter(duckdb::ClientContext& context, const duckdb::Expression& filter,
                                  const FieldOfColumn& field_of);

// A filter on one top-level column, as it stands now. Optional parts count as if they were required.
prune::Predicate translate_filter(duckdb::ClientContext& context, const duckdb::TableFilter& filter,
                                  const iceberg::Field& column);

// A condition on the columns of `schema` as a user types it, such as the WHERE of OPTIMIZE.
prune::Predicate parse_filter(duckdb::ClientContext& context, const std::string& condition,
                              const iceberg::Schema& schema);

}  // namespace skipstone::sql
