#include "sql/scan/fallible.h"

#include <duckdb/planner/expression_iterator.hpp>
#include <ranges>
#include <set>

#include "sql/scan/expressions.h"

namespace skipstone::sql {
namespace {

using duckdb::Expression;

bool is_fallible_call(const Expression& expression) {
  static const std::set<std::string, std::less<>> harmless{
      "contains", "prefix",         "suffix", "starts_with", "ends_with", "~~",     "!~~",  "~~*",
      "!~~*",     "regexp_matches", "lower",  "upper",       "length",    "strlen", "trim", "ltrim",
      "rtrim",    "substring",      "substr", "left",        "right",     "||"};
  if (as_call(expression) == nullptr || duckdb::BoundComparisonExpression::IsComparison(expression) ||
      is_between(expression))
    return false;
  const auto& call = expression.Cast<duckdb::BoundFunctionExpression>();
  return !harmless.contains(name_of(call)) ||
         !std::ranges::all_of(call.GetChildren() | std::views::drop(1),
                              [](const auto& argument) { return argument->IsFoldable(); });
}

}  // namespace

bool can_fail(const Expression& expression) {
  bool fails = is_fallible_call(expression);
  duckdb::ExpressionIterator::EnumerateChildren(
      expression, [&](const Expression& child) { fails = fails || can_fail(child); });
  return fails;
}

void mark_fallible(Expression& expression) {
  if (is_fallible_call(expression))
    expression.Cast<duckdb::BoundFunctionExpression>().FunctionMutable().SetFallible();
  duckdb::ExpressionIterator::EnumerateChildren(expression, [](Expression& child) { mark_fallible(child); });
}

}  // namespace skipstone::sql
