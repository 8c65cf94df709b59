// From DuckDB's filters to predicates that statistics can judge.
//
// Every row that passes the filter passes the predicate. Where the predicate has no opaque leaf, the reverse
// holds too.
#pragma once

#include <duckdb/planner/expression.hpp>
#include <functional>
#include <string>

#include "prune/predicate.h"

namespace skipstone::sql {

// The top-level field that a column reference (by binding or by index) stands for; null for any other.
using FieldOfColumn = std::function<const iceberg::Field*(const duckdb::Expression& reference)>;

prune::Predicate translate_filter(duckdb::ClientContext& context, const duckdb::Expression& filter,
                                  const FieldOfColumn& field_of);

// The field that a column reference, or a path into a struct, names; null for any other expression.
const iceberg::Field* named_field(const duckdb::Expression& expression, const FieldOfColumn& field_of);

// The rows whose primitive `column` compares so with a constant of its type that is not NULL.
prune::Predicate compared_with(const iceberg::Field& column, duckdb::ExpressionType comparison,
                               const duckdb::Value& constant);

// A condition on the columns of `schema` as a user types it, such as the WHERE of OPTIMIZE: its conjuncts,
// whose references columns_of() resolves, or else as a predicate.
duckdb::vector<duckdb::unique_ptr<duckdb::Expression>> bind_condition(duckdb::ClientContext& context,
                                                                      const std::string& condition,
                                                                      const iceberg::Schema& schema);
FieldOfColumn columns_of(const iceberg::Schema& schema);
prune::Predicate parse_filter(duckdb::ClientContext& context, const std::string& condition,
                              const iceberg::Schema& schema);

}  // namespace skipstone::sql
