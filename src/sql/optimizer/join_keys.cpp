#include "sql/optimizer/join_keys.h"

#include <duckdb/planner/expression_iterator.hpp>
#include <duckdb/planner/operator/logical_comparison_join.hpp>

#include "base/error.h"
#include "sql/optimizer/estimates.h"
#include "sql/scan/expressions.h"

namespace skipstone::sql {
namespace {

using duckdb::Expression;
using duckdb::LogicalOperator;
using Type = duckdb::LogicalOperatorType;
using ScannedColumn = std::pair<ScanBinding*, const iceberg::Field*>;

// A range is narrowed only if that leaves less than this share of it.
constexpr double kWorthNarrowing = 0.8;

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
          binding->field_of(op.Cast<duckdb::LogicalGet>().GetColumnIds()[column.column_index]);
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

int64_t most_distinct(const table::ScanPlan& plan, const prune::ColumnSummary& stats) {
  const int64_t rows = std::max<int64_t>(plan.files_total.rows, 1);
  if (stats.min.kind() != Value::Kind::kInteger) return rows;
  return static_cast<int64_t>(
      std::min<Int128>(rows, Int128{stats.max.as_integer()} - stats.min.as_integer() + 1));
}

// Too few at worst, which makes a join look large, and so is the safer error.
std::optional<int64_t> distinct_by_dictionary(const ScanBinding& binding, const table::ScanPlan& files,
                                              int field_id) try {
  if (files.tasks.empty()) return std::nullopt;
  const scan::OpenFile file(binding.source(), files.tasks[0]);
  const scan::FieldSource& source = file.field(field_id);
  if (source.kind == scan::FieldSource::Kind::kConstant) return std::ssize(files.tasks);
  if (!source.conversion || file.row_group_count() == 0 || !file.parquet().chunk(0, source.leaf()).all_coded)
    return std::nullopt;
  const int64_t values = file.parquet().dictionary(0, source.leaf(), *source.conversion)->size;
  return 4 * values < file.row_count(0) ? std::optional(values) : std::nullopt;
} catch (const std::exception&) {
  return std::nullopt;  // the scan will say what is wrong with the file, if it needs it
}

struct Key {
  double distinct = 1;
  bool is_counted = false;
  prune::ColumnSummary bounds;
};

Key describe(duckdb::ClientContext& context, const ScannedColumn& column) {
  const auto& [binding, field] = column;
  const table::ScanPlan files = binding->survey(stats::kMaxSummarisedFiles);
  std::optional<int64_t> distinct = knowledge_of(context, *binding).distinct(field->id);
  Key key{.is_counted = distinct.has_value(), .bounds = stats::summarise(files, field->id)};
  if (!distinct && field->type.value_kind() != Value::Kind::kInteger)
    distinct = distinct_by_dictionary(*binding, files, field->id);
  key.distinct = static_cast<double>(distinct ? *distinct : most_distinct(files, key.bounds));
  return key;
}

bool is_comparable(const iceberg::Type& left, const iceberg::Type& right) {
  const auto is_integer = [](const iceberg::Type& type) {
    return type.id == iceberg::TypeId::kInt || type.id == iceberg::TypeId::kLong;
  };
  return left.value_kind() == Value::Kind::kInteger &&
         (left == right || (is_integer(left) && is_integer(right)));
}

// To the span of all its partners' ranges.
void narrow(const ScannedColumn& column, const std::vector<Partner>& partners,
            std::map<ScannedColumn, Key>& keys) {
  Key& key = keys.at(column);
  int64_t low = INT64_MAX;
  int64_t high = INT64_MIN;
  for (const Partner& partner : partners) {
    const prune::ColumnSummary& bounds = keys.at(partner.column).bounds;
    if (!partner.filters || bounds.min.is_null() ||
        !is_comparable(column.second->type, partner.column.second->type))
      return;
    low = std::min(low, bounds.min.as_integer());
    high = std::max(high, bounds.max.as_integer());
  }
  if (key.bounds.min.is_null()) return;
  const prune::Interval shared{Value::integer(low), Value::integer(high)};
  const double share = stats::Histogram{{key.bounds.min, key.bounds.max}}.share_within(shared);
  if (share >= kWorthNarrowing) return;
  key.distinct *= share;
  prune::Predicate& ranges = column.first->joined_ranges;
  ranges = prune::Predicate::all_of(
      {std::move(ranges), prune::Predicate::column(column.second->id, prune::ValueSet({shared}))});
}

}  // namespace

void describe_join_keys(duckdb::ClientContext& context, LogicalOperator& plan) {
  EquatedColumns equated;
  equated.collect(plan);
  std::map<ScannedColumn, Key> keys;
  for (const auto& [column, partners] : equated.partners()) keys[column] = describe(context, column);
  for (const auto& [column, partners] : equated.partners()) narrow(column, partners, keys);
  for (bool changed = true; std::exchange(changed, false);) {
    for (const auto& [column, partners] : equated.partners()) {
      Key& key = keys.at(column);
      for (const Partner& partner : partners) {
        if (key.is_counted || keys.at(partner.column).distinct >= key.distinct) continue;
        key.distinct = keys.at(partner.column).distinct;
        changed = true;
      }
    }
  }
  for (const auto& [binding, field] : equated.unequal())
    binding->distinct_counts[field->id] = kDistinctOfUnequal;
  for (const auto& [column, key] : keys)
    column.first->distinct_counts[column.second->id] = std::llround(key.distinct);
}

}  // namespace skipstone::sql
