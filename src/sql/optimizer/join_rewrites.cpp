#include "sql/optimizer/join_rewrites.h"

#include <duckdb/planner/expression_iterator.hpp>
#include <duckdb/planner/operator/logical_comparison_join.hpp>
#include <duckdb/planner/operator/logical_filter.hpp>
#include <duckdb/storage/statistics/base_statistics.hpp>

#include "sql/scan/expressions.h"

namespace skipstone::sql {
namespace {

using duckdb::ExpressionType;
using duckdb::JoinType;
using Type = duckdb::LogicalOperatorType;

// Where one side is never NULL, the same pairs match. A mark join would mark other rows with NULL, though.
void use_plain_equality(duckdb::LogicalComparisonJoin& join) {
  if (join.join_type == JoinType::MARK) return;
  const auto is_never_null = [](const auto& statistics) { return statistics && !statistics->CanHaveNull(); };
  for (duckdb::JoinCondition& condition : join.conditions) {
    if (!condition.IsComparison() ||
        condition.GetComparisonType() != ExpressionType::COMPARE_NOT_DISTINCT_FROM ||
        (!is_never_null(condition.GetLeftStats()) && !is_never_null(condition.GetRightStats()))) {
      continue;
    }
    condition = duckdb::JoinCondition(std::move(condition.LeftReference()),
                                      std::move(condition.RightReference()), ExpressionType::COMPARE_EQUAL);
  }
}

size_t mentions(const duckdb::Expression& expression, duckdb::ColumnBinding column) {
  size_t count = column_of(expression) == column ? 1 : 0;
  duckdb::ExpressionIterator::EnumerateChildren(
      expression, [&](const duckdb::Expression& child) { count += mentions(child, column); });
  return count;
}

// A filter that keeps the marked rows, where nothing else looks at the mark. That is the join's last column,
// so the places of the others stay.
void use_semi_join(duckdb::LogicalFilter& filter) {
  if (filter.children[0]->type != Type::LOGICAL_COMPARISON_JOIN) return;
  auto& join = filter.children[0]->Cast<duckdb::LogicalComparisonJoin>();
  if (join.join_type != JoinType::MARK || !join.mark_types.empty() || join.conditions.size() != 1) return;
  const duckdb::ColumnBinding mark = join.GetColumnBindings().back();
  const auto is_mark = [&](const auto& expression) { return column_of(*expression) == mark; };
  size_t uses = std::ranges::count(filter.GetColumnBindings(), mark);
  for (const auto& expression : filter.expressions) uses += mentions(*expression, mark);
  if (uses != 1 || std::erase_if(filter.expressions, is_mark) == 0) return;
  join.join_type = JoinType::SEMI;
  filter.ResolveOperatorTypes();
}

}  // namespace

void simplify_joins(duckdb::LogicalOperator& plan) {
  if (plan.type == Type::LOGICAL_FILTER) use_semi_join(plan.Cast<duckdb::LogicalFilter>());
  if (plan.type == Type::LOGICAL_COMPARISON_JOIN)
    use_plain_equality(plan.Cast<duckdb::LogicalComparisonJoin>());
  for (const auto& child : plan.children) simplify_joins(*child);
}

}  // namespace skipstone::sql
