#include "sql/optimizer/join_keys.h"

#include <duckdb/planner/expression_iterator.hpp>
#include <duckdb/planner/operator/logical_comparison_join.hpp>

#include "sql/optimizer/plan_tree.h"
#include "sql/scan/expressions.h"
#include "stats/join_keys.h"

namespace skipstone::sql {
namespace {

using duckdb::Expression;
using duckdb::LogicalOperator;
using Type = duckdb::LogicalOperatorType;
using ScannedColumn = std::pair<ScanBinding*, const iceberg::Field*>;

// DuckDB divides a join on an inequality by this to the power of 2/3, which leaves a third of the pairs.
constexpr int64_t kDistinctOfUnequal = 5;

struct Partner {
  ScannedColumn column;
  bool filters = true;  // whether a row without a match there is dropped
};

class EquatedColumns {
 public:
  void collect(LogicalOperator& op) {
    for (const auto& child : op.children) collect(*child);
    if (ScanBinding::of(op) != nullptr || op.type == Type::LOGICAL_PROJECTION ||
        op.type == Type::LOGICAL_UNION) {
      sources_[op.GetTableIndex()[0]] = &op;
    } else if (op.type == Type::LOGICAL_FILTER) {
      for (const auto& condition : op.expressions) collect(*condition);
    } else if (op.type == Type::LOGICAL_COMPARISON_JOIN) {
      const auto& join = op.Cast<duckdb::LogicalComparisonJoin>();
      for (const duckdb::JoinCondition& condition : join.conditions) {
        if (!condition.IsComparison()) continue;
        compare(condition.GetComparisonType(), condition.GetLHS(), condition.GetRHS(),
                join.join_type == duckdb::JoinType::INNER);
      }
    }
  }

  const std::map<ScannedColumn, std::vector<Partner>>& partners() const { return partners_; }
  const std::vector<ScannedColumn>& unequal() const { return unequal_; }  // joined by <, <> and the like

 private:
  void collect(const Expression& condition) {
    using Between = duckdb::BoundBetweenExpression;
    const duckdb::BoundFunctionExpression* call = as_call(condition);
    if (duckdb::BoundComparisonExpression::IsComparison(condition)) {
      compare(condition.GetExpressionType(), *call->GetChildren()[0], *call->GetChildren()[1], true);
    } else if (is_between(condition)) {
      compare(Between::LowerComparisonType(*call), Between::Input(*call), Between::LowerBound(*call), true);
      compare(Between::UpperComparisonType(*call), Between::Input(*call), Between::UpperBound(*call), true);
    } else if (condition.GetExpressionClass() == duckdb::ExpressionClass::BOUND_CONJUNCTION) {
      duckdb::ExpressionIterator::EnumerateChildren(condition,
                                                    [&](const Expression& child) { collect(child); });
    }
  }

  void add_origins(duckdb::ColumnBinding column, std::vector<ScannedColumn>& origins) const {
    const auto source = sources_.find(column.table_index);
    if (source == sources_.end()) return;
    LogicalOperator& op = *source->second;
    if (ScanBinding* binding = ScanBinding::of(op)) {
      const iceberg::Field* field =
          binding->target.field_of(op.Cast<duckdb::LogicalGet>().GetColumnIds()[column.column_index]);
      if (field != nullptr && !field->type.is_nested()) origins.emplace_back(binding, field);
    } else if (op.type == Type::LOGICAL_PROJECTION) {
      add_origins(*op.expressions[column.column_index], origins);
    } else {
      for (const auto& child : op.children)
        add_origins(child->GetColumnBindings()[column.column_index], origins);
    }
  }

  void add_origins(const Expression& expression, std::vector<ScannedColumn>& origins) const {
    if (const Expression* operand = cast_operand(expression)) add_origins(*operand, origins);
    if (const auto column = column_of(expression)) add_origins(*column, origins);
  }

  void add_mentioned(const Expression& expression, std::vector<ScannedColumn>& origins) const {
    if (expression.GetExpressionClass() == duckdb::ExpressionClass::BOUND_COLUMN_REF)
      add_origins(expression, origins);
    duckdb::ExpressionIterator::EnumerateChildren(
        expression, [&](const Expression& child) { add_mentioned(child, origins); });
  }

  void compare(duckdb::ExpressionType comparison, const Expression& left, const Expression& right,
               bool filters) {
    if (comparison == duckdb::ExpressionType::COMPARE_EQUAL) return equate(left, right, filters);
    if (comparison == duckdb::ExpressionType::COMPARE_NOT_DISTINCT_FROM) return;
    std::vector<ScannedColumn> columns;
    add_mentioned(left, columns);
    const size_t of_left = columns.size();
    add_mentioned(right, columns);
    const auto is_elsewhere = [&](const ScannedColumn& column) { return column.first != columns[0].first; };
    // The other side may also be computed, as a subquery's one value is.
    const bool is_join =
        !left.IsFoldable() && !right.IsFoldable() && (columns.size() == of_left || of_left == 0);
    if (is_join || std::ranges::any_of(columns, is_elsewhere))
      std::ranges::copy(columns, std::back_inserter(unequal_));
  }

  void equate(const Expression& left, const Expression& right, bool filters) {
    std::vector<ScannedColumn> lefts;
    std::vector<ScannedColumn> rights;
    add_origins(left, lefts);
    add_origins(right, rights);
    for (const ScannedColumn& one : lefts) {
      for (const ScannedColumn& other : rights) {
        if (one.first == other.first) continue;
        partners_[one].push_back({other, filters});
        partners_[other].push_back({one, filters});
      }
    }
  }

  std::map<duckdb::TableIndex, LogicalOperator*> sources_;
  std::map<ScannedColumn, std::vector<Partner>> partners_;
  std::vector<ScannedColumn> unequal_;
};

// A scan's size is estimated within its joined ranges, so its other columns' values are counted there too.
void count_within_joined_ranges(const duckdb::LogicalGet& get) {
  ScanBinding& binding = *ScanBinding::of(get);
  PriorEstimates& prior = binding.prior;
  if (prior.joined_ranges.kind == prune::Predicate::Kind::kTrue) return;
  for (const duckdb::ColumnIndex& column : get.GetColumnIds()) {
    const iceberg::Field* field = binding.target.field_of(column);
    if (field == nullptr || field->type.is_nested() || field->type.value_kind() != Value::Kind::kInteger ||
        prior.distinct_counts.contains(field->id))
      continue;
    if (const auto count = stats::distinct_within(prior.statistics, prior.joined_ranges, field->id))
      prior.other_distinct_counts[field->id] = *count;
  }
}

}  // namespace

void describe_join_keys(LogicalOperator& plan) {
  EquatedColumns equated;
  equated.collect(plan);
  std::map<ScannedColumn, stats::JoinKey> keys;
  for (const auto& [column, partners] : equated.partners()) {
    const auto& [binding, field] = column;
    keys[column] =
        stats::describe_join_key(binding->target.source(), binding->target.survey(stats::kMaxSummarisedFiles),
                                 binding->prior.statistics, *field);
  }
  std::vector<stats::JoinKey*> all;
  for (auto& [column, key] : keys) {
    for (const Partner& partner : equated.partners().at(column))
      key.partners.push_back({&keys.at(partner.column), partner.filters});
    all.push_back(&key);
  }
  stats::reconcile_join_keys(all);

  for (const auto& [binding, field] : equated.unequal())
    binding->prior.distinct_counts[field->id] = kDistinctOfUnequal;
  for (const auto& [column, key] : keys) {
    PriorEstimates& prior = column.first->prior;
    prior.distinct_counts[key.field->id] = std::llround(key.distinct);
    if (!key.joined_range) continue;
    prior.joined_ranges = prune::Predicate::all_of(
        {std::move(prior.joined_ranges),
         prune::Predicate::column(key.field->id, prune::ValueSet({*key.joined_range}))});
  }
  for (const duckdb::LogicalGet* get : scans_in(plan)) count_within_joined_ranges(*get);
}

}  // namespace skipstone::sql
