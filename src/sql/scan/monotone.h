// Solves a comparison of a monotone expression of one column, such as year(ts) or x + 1, for the column.
//
// The expression is not inverted by rules: DuckDB evaluates it, and the place where the result crosses the
// constant is found by search. Near the ends of the column's range, where it may overflow, nothing is
// claimed.
#pragma once

#include <duckdb/execution/expression_executor.hpp>
#include <duckdb/planner/expression.hpp>
#include <functional>
#include <memory>

#include "iceberg/types/schema.h"
#include "prune/value_set.h"

namespace skipstone::sql {

// Of a column's values other than NULL.
struct Solution {
  prune::ValueSet surely;  // all of these pass
  prune::ValueSet maybe;   // none but these does

  Solution negated() const { return {maybe.complement(), surely.complement()}; }
  Solution intersect(const Solution& other) const {
    return {surely.intersect(other.surely), maybe.intersect(other.maybe)};
  }
  Solution unite(const Solution& other) const {
    return {surely.unite(other.surely), maybe.unite(other.maybe)};
  }
};

class MonotoneTerm {
 public:
  // The primitive field that an expression plainly names, or null.
  using FieldOf = std::function<const iceberg::Field*(const duckdb::Expression&)>;

  // Null when the expression is not known to be monotone. One that is gives NULL for NULL alone.
  static std::unique_ptr<MonotoneTerm> make(duckdb::ClientContext& context, const duckdb::Expression& term,
                                            const FieldOf& field_of);
  MonotoneTerm(duckdb::ClientContext& context, duckdb::unique_ptr<duckdb::Expression> term,
               const iceberg::Field& field, int64_t slack);

  const iceberg::Field& field() const { return field_; }
  // Where the term is above `constant`, which has its type and is not NULL.
  Solution above(const duckdb::Value& constant, bool or_equal);

 private:
  bool keeps_order(const duckdb::Value& first, const duckdb::Value& last);
  bool find_domain();
  Value value_of(Int128 key) const;
  duckdb::Value evaluate(Int128 key);
  prune::ValueSet keys_between(Int128 low, Int128 high) const;

  duckdb::unique_ptr<duckdb::Expression> term_;
  const iceberg::Field& field_;
  int64_t slack_;  // in keys: how far from the crossing a time zone may bend the order
  duckdb::ExpressionExecutor executor_;
  duckdb::DataChunk input_;
  duckdb::DataChunk output_;
  Int128 low_ = 0;  // the keys on which the term is known to work
  Int128 high_ = 0;
  bool rises_ = true;
};

}  // namespace skipstone::sql
