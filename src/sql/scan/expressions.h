// Tells apart DuckDB's bound expressions, among which casts and comparisons are function calls too.
#pragma once

#include <duckdb/planner/expression/bound_between_expression.hpp>
#include <duckdb/planner/expression/bound_cast_expression.hpp>
#include <duckdb/planner/expression/bound_columnref_expression.hpp>
#include <duckdb/planner/expression/bound_comparison_expression.hpp>
#include <duckdb/planner/expression/bound_function_expression.hpp>
#include <optional>

namespace skipstone::sql {

// Null for any other expression.
inline const duckdb::BoundFunctionExpression* as_call(const duckdb::Expression& expression) {
  return expression.GetExpressionClass() == duckdb::ExpressionClass::BOUND_FUNCTION
             ? &expression.Cast<duckdb::BoundFunctionExpression>()
             : nullptr;
}

inline const std::string& name_of(const duckdb::BoundFunctionExpression& call) {
  return call.Function().GetName().GetIdentifierName();
}

inline bool is_try_cast(const duckdb::Expression& expression) {
  return duckdb::BoundCastExpression::IsCast(expression) &&
         duckdb::BoundCastExpression::IsTryCast(*as_call(expression));
}

// What a CAST converts. Null for any other expression, a TRY_CAST included.
inline const duckdb::Expression* cast_operand(const duckdb::Expression& expression) {
  return duckdb::BoundCastExpression::IsCast(expression) && !is_try_cast(expression)
             ? &duckdb::BoundCastExpression::Child(*as_call(expression))
             : nullptr;
}

inline bool is_between(const duckdb::Expression& expression) {
  return expression.GetExpressionType() == duckdb::ExpressionType::COMPARE_BETWEEN;
}

inline std::optional<duckdb::ColumnBinding> column_of(const duckdb::Expression& expression) {
  if (expression.GetExpressionClass() != duckdb::ExpressionClass::BOUND_COLUMN_REF) return std::nullopt;
  return expression.Cast<duckdb::BoundColumnRefExpression>().Binding();
}

}  // namespace skipstone::sql
