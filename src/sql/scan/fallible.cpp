#include "sql/scan/fallible.h"

#include <duckdb/planner/expression_iterator.hpp>
#include <ranges>
#include <set>

namespace skipstone::sql {
namespace {

using duckdb::Expression;
using duckdb::ExpressionClass;

bool is_fallible_call(const Expression& expression) {
  static const std::set<std::string, std::less<>> harmless{
      "contains", "prefix",         "suffix", "starts_with", "ends_with", "~~",     "!~~",  "~~*",
      "!~~*",     "regexp_matches", "lower",  "upper",       "length",    "strlen", "trim", "ltrim",
      "rtrim",    "substring",      "substr", "left",        "right",     "||"};
  if (expression.GetExpressionClass() != ExpressionClass::BOUND_FUNCTION) return false;
  const auto& call = expression.Cast<duckdb::BoundFunctionExpression>();
  return !harmless.contains(call.function.name) ||
         !std::ranges::all_of(call.children | std::views::drop(1),
                              [](const auto& argument) { return argument->IsFoldable(); });
}

}  // namespace

bool can_fail(const Expression& expression) {
  bool fails = expression.GetExpressionClass() == ExpressionClass::BOUND_CAST || is_fallible_call(expression);
  duckdb::ExpressionIterator::EnumerateChildren(
      expression, [&](const Expression& child) { fails = fails || can_fail(child); });
  return fails;
}

void mark_fallible(Expression& expression) {
  if (is_fallible_call(expression)) expression.Cast<duckdb::BoundFunctionExpression>().function.SetFallible();
  duckdb::ExpressionIterator::EnumerateChildren(expression, [](Expression& child) { mark_fallible(child); });
}

}  // namespace skipstone::sql
