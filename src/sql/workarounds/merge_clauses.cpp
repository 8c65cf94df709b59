#include "sql/workarounds/merge_clauses.h"

#include <duckdb/optimizer/optimizer_extension.hpp>
#include <duckdb/planner/expression/list.hpp>
#include <duckdb/planner/expression_iterator.hpp>
#include <duckdb/planner/operator/logical_merge_into.hpp>
#include <duckdb/planner/operator/logical_projection.hpp>

namespace skipstone::sql {
namespace {

using duckdb::idx_t;

bool is_column(const duckdb::Expression& expression) {
  return expression.GetExpressionClass() == duckdb::ExpressionClass::BOUND_COLUMN_REF;
}

// Moves into `expression` what `input` computes for it, and makes `input` pass on the columns for that.
void take_computation(duckdb::unique_ptr<duckdb::Expression>& expression, duckdb::LogicalProjection& input) {
  if (!is_column(*expression)) {
    duckdb::ExpressionIterator::EnumerateChildren(
        *expression, [&](duckdb::unique_ptr<duckdb::Expression>& child) { take_computation(child, input); });
    return;
  }
  duckdb::ColumnBinding& binding = expression->Cast<duckdb::BoundColumnRefExpression>().BindingMutable();
  if (binding.table_index == input.table_index) {
    expression = input.expressions[binding.column_index]->Copy();
    take_computation(expression, input);
    return;
  }
  const idx_t index = std::ranges::find_if(input.expressions,
                                           [&](const auto& passed) { return passed->Equals(*expression); }) -
                      input.expressions.begin();
  if (index == input.expressions.size()) input.expressions.push_back(expression->Copy());
  binding = {input.table_index, duckdb::ProjectionIndex(index)};
}

void compute_in_clauses(duckdb::OptimizerExtensionInput& optimizer,
                        duckdb::unique_ptr<duckdb::LogicalOperator>& op) {
  for (auto& child : op->children) compute_in_clauses(optimizer, child);
  if (op->type != duckdb::LogicalOperatorType::LOGICAL_MERGE_INTO) return;
  auto& merge = op->Cast<duckdb::LogicalMergeInto>();
  if (merge.table.IsDuckTable()) return;
  auto& input = merge.children[0]->Cast<duckdb::LogicalProjection>();
  duckdb::LogicalOperatorVisitor::EnumerateExpressions(
      merge,
      [&](duckdb::unique_ptr<duckdb::Expression>* expression) { take_computation(*expression, input); });
  // The places stay, since the row's address and the source's marker are known by theirs.
  for (auto& passed : input.expressions) {
    if (is_column(*passed) &&
        passed->Cast<duckdb::BoundColumnRefExpression>().Binding().table_index != input.table_index)
      continue;
    passed = duckdb::make_uniq<duckdb::BoundConstantExpression>(duckdb::Value(duckdb::LogicalType::BOOLEAN));
  }
}

}  // namespace

void compute_in_merge_clauses(duckdb::DatabaseInstance& database) {
  duckdb::OptimizerExtension pass;
  pass.pre_optimize_function = compute_in_clauses;
  duckdb::OptimizerExtension::Register(duckdb::DBConfig::GetConfig(database), std::move(pass));
}

}  // namespace skipstone::sql
