#include "sql/scan/estimates.h"

#include <duckdb/planner/expression_iterator.hpp>
#include <duckdb/storage/statistics/base_statistics.hpp>
#include <duckdb/storage/statistics/node_statistics.hpp>

#include "base/error.h"
#include "sql/scan/adaptive.h"
#include "sql/types.h"

namespace skipstone::sql {
namespace {

using prune::ColumnSummary;
using prune::Predicate;
using stats::summarise;

// Statistics are advice, so a query does without those that cannot be read. table_stats says why.
const stats::Knowledge& knowledge_of(duckdb::ClientContext& context, const ScanBinding& binding) {
  if (binding.knowledge) return *binding.knowledge;
  try {
    const bool is_wanted = binding.is_weighed && is_switched_on(context, kStatisticsSetting);
    return binding.knowledge.emplace(
        is_wanted ? stats::knowledge_of(*binding.target.table, binding.snapshot(), *binding.target.schema)
                  : stats::Knowledge());
  } catch (const Error&) {
    return binding.knowledge.emplace();
  }
}

std::optional<std::vector<size_t>> select_rows(duckdb::ClientContext& context, const EngineFilter& filter,
                                               const iceberg::Schema& schema,
                                               const std::vector<std::vector<const Value*>>& columns) try {
  duckdb::vector<duckdb::LogicalType> types;
  for (const int id : filter.field_ids) types.push_back(to_duckdb(schema.find(id)->type));
  duckdb::DataChunk chunk;
  chunk.Initialize(context, types);
  chunk.SetCardinality(columns[0].size());
  for (size_t column = 0; column < columns.size(); ++column) {
    const iceberg::Type& type = schema.find(filter.field_ids[column])->type;
    for (size_t row = 0; row < chunk.size(); ++row)
      chunk.SetValue(column, row, to_duckdb(*columns[column][row], type));
  }
  duckdb::SelectionVector selection(STANDARD_VECTOR_SIZE);
  const size_t count =
      chunk.size() == 0
          ? 0
          : duckdb::ExpressionExecutor(context, *filter.expression).SelectExpression(chunk, selection);
  std::vector<size_t> places(count);
  for (size_t i = 0; i < count; ++i) places[i] = count == chunk.size() ? i : selection.get_index(i);
  return places;
} catch (const duckdb::Exception&) {
  return std::nullopt;
}

stats::Expression describe_filter(duckdb::ClientContext& context, const EngineFilter& filter,
                                  const iceberg::Schema& schema) {
  using duckdb::ExpressionType;
  using Comparison = stats::Expression::Comparison;
  stats::Expression described{.field_ids = filter.field_ids, .shadow = filter.shadow};
  described.select = [&](const auto& columns) { return select_rows(context, filter, schema, columns); };
  if (filter.expression->GetExpressionClass() != duckdb::ExpressionClass::BOUND_COMPARISON ||
      filter.field_ids.size() != 2)
    return described;
  const auto& both = filter.expression->Cast<duckdb::BoundComparisonExpression>();
  if (both.left->type != ExpressionType::BOUND_REF || both.right->type != ExpressionType::BOUND_REF)
    return described;
  const auto is = [&](auto... types) { return ((both.type == types) || ...); };
  if (is(ExpressionType::COMPARE_EQUAL, ExpressionType::COMPARE_NOT_DISTINCT_FROM)) {
    described.comparison = Comparison::kEqual;
  } else {
    described.comparison = is(ExpressionType::COMPARE_NOTEQUAL, ExpressionType::COMPARE_DISTINCT_FROM)
                               ? Comparison::kUnequal
                               : Comparison::kLess;
  }
  if (is(ExpressionType::COMPARE_GREATERTHAN, ExpressionType::COMPARE_GREATERTHANOREQUALTO))
    std::ranges::reverse(described.field_ids);
  return described;
}

int64_t most_distinct(const table::ScanPlan& plan, const ColumnSummary& stats) {
  const int64_t rows = std::max<int64_t>(plan.files_total.rows, 1);
  if (stats.min.kind() != Value::Kind::kInteger || plan.files_kept.count < plan.files_total.count)
    return rows;
  return static_cast<int64_t>(
      std::min<Int128>(rows, Int128{stats.max.as_integer()} - stats.min.as_integer() + 1));
}

// Narrows the bounds to what the scan's own filter lets through.
void apply_filter(const Predicate& exact, int field_id, ColumnSummary& stats) {
  if (exact.kind == Predicate::Kind::kAnd) {
    for (const Predicate& child : exact.children) apply_filter(child, field_id, stats);
  }
  if (exact.kind != Predicate::Kind::kColumn || exact.field_id != field_id) return;
  if (!exact.matches_null) stats.null_count = 0;
  if (stats.min.is_null()) return;
  const prune::ValueSet left = exact.values.intersect(prune::ValueSet::between(stats.min, stats.max));
  if (left.empty()) return;
  stats.min = std::max(stats.min, left.intervals().front().low);
  if (const Value& high = left.intervals().back().high; !high.is_null()) stats.max = high;
}

using ScannedColumn = std::pair<duckdb::LogicalGet*, const iceberg::Field*>;

class EquatedColumns {
 public:
  void collect(duckdb::LogicalOperator& op) {
    for (const auto& child : op.children) collect(*child);
    if (ScanBinding::of(op) != nullptr)
      scans_[op.Cast<duckdb::LogicalGet>().table_index] = &op.Cast<duckdb::LogicalGet>();
    if (op.type == duckdb::LogicalOperatorType::LOGICAL_PROJECTION) {
      projections_[op.Cast<duckdb::LogicalProjection>().table_index] = &op;
    }
    if (scans_.size() < 2) return;
    if (op.type == duckdb::LogicalOperatorType::LOGICAL_FILTER) {
      for (const auto& condition : op.expressions) collect(*condition);
    } else if (op.type == duckdb::LogicalOperatorType::LOGICAL_COMPARISON_JOIN) {
      for (const duckdb::JoinCondition& condition : op.Cast<duckdb::LogicalComparisonJoin>().conditions) {
        if (condition.comparison == duckdb::ExpressionType::COMPARE_EQUAL)
          equate(*condition.left, *condition.right);
      }
    }
  }

  const std::vector<std::pair<ScannedColumn, ScannedColumn>>& pairs() const { return pairs_; }

 private:
  void collect(const duckdb::Expression& condition) {
    if (condition.type == duckdb::ExpressionType::COMPARE_EQUAL) {
      const auto& both = condition.Cast<duckdb::BoundComparisonExpression>();
      equate(*both.left, *both.right);
    } else if (condition.GetExpressionClass() == duckdb::ExpressionClass::BOUND_CONJUNCTION) {
      duckdb::ExpressionIterator::EnumerateChildren(condition,
                                                    [&](const duckdb::Expression& child) { collect(child); });
    }
  }

  ScannedColumn column_of(const duckdb::Expression& expression) const {
    if (expression.GetExpressionClass() == duckdb::ExpressionClass::BOUND_CAST) {
      return column_of(*expression.Cast<duckdb::BoundCastExpression>().child);
    }
    if (expression.GetExpressionClass() != duckdb::ExpressionClass::BOUND_COLUMN_REF) return {};
    const auto [table, column] = expression.Cast<duckdb::BoundColumnRefExpression>().binding;
    if (const auto found = projections_.find(table); found != projections_.end()) {
      return column_of(*found->second->expressions[column]);
    }
    const auto scan = scans_.find(table);
    if (scan == scans_.end()) return {};
    return {scan->second, ScanBinding::of(*scan->second)->field_of(scan->second->GetColumnIds()[column])};
  }

  void equate(const duckdb::Expression& left, const duckdb::Expression& right) {
    const auto pair = std::pair(column_of(left), column_of(right));
    if (pair.first.second != nullptr && pair.second.second != nullptr) pairs_.push_back(pair);
  }

  std::map<duckdb::idx_t, duckdb::LogicalGet*> scans_;
  std::map<duckdb::idx_t, const duckdb::LogicalOperator*> projections_;
  std::vector<std::pair<ScannedColumn, ScannedColumn>> pairs_;
};

}  // namespace

stats::Estimate estimate_of(duckdb::ClientContext& context, const ScanBinding& binding) {
  if (binding.estimate) return *binding.estimate;
  const table::ScanPlan& plan = binding.plan(context);
  std::vector<stats::Expression> expressions;
  for (const EngineFilter& filter : binding.engine_filters)
    expressions.push_back(describe_filter(context, filter, *binding.target.schema));
  try {
    binding.estimate = stats::estimate_rows(knowledge_of(context, binding), plan, binding.exact, expressions);
  } catch (const Error&) {  // the sample is decoded only now
    binding.estimate = stats::estimate_rows({}, plan, binding.exact, expressions);
  }
  return *binding.estimate;
}

duckdb::unique_ptr<duckdb::NodeStatistics> count_rows(duckdb::ClientContext& context,
                                                      const ScanBinding& binding) {
  const bool is_staged = binding.stage || try_stage(context, binding, estimate_of(context, binding));
  const auto estimate = static_cast<duckdb::idx_t>(std::max<int64_t>(
      is_staged ? binding.stage->rows : std::llround(estimate_of(context, binding).rows), 1));
  const table::ScanPlan& plan = binding.plan(context);
  const bool counted = std::ranges::all_of(
      plan.tasks, [](const table::FileTask& task) { return task.file().record_count >= 0; });
  if (!counted || plan.tasks.empty()) return duckdb::make_uniq<duckdb::NodeStatistics>(estimate);
  return duckdb::make_uniq<duckdb::NodeStatistics>(estimate, plan.files_kept.rows);
}

duckdb::unique_ptr<duckdb::BaseStatistics> describe_column(duckdb::ClientContext& context,
                                                           const ScanBinding& binding,
                                                           duckdb::column_t column) {
  const iceberg::Field* field = binding.field_of(duckdb::ColumnIndex(column));
  if (field == nullptr || field->type.is_nested()) return nullptr;
  const table::ScanPlan& plan = binding.plan(context);
  const Value::Kind kind = field->type.value_kind();
  const bool is_exact = kind == Value::Kind::kInteger || kind == Value::Kind::kDecimal;
  ColumnSummary stats = summarise(plan, field->id);
  const auto counted = knowledge_of(context, binding).distinct(field->id);
  auto described = duckdb::BaseStatistics::CreateUnknown(to_duckdb(field->type)).ToUnique();
  const auto shared = binding.distinct_counts.find(field->id);
  described->SetDistinctCount(shared != binding.distinct_counts.end()
                                  ? shared->second
                                  : std::max<int64_t>(counted.value_or(most_distinct(plan, stats)), 1));
  if (!is_switched_on(context, kSkippingSetting)) return described;

  if (!is_exact) stats.min = stats.max = {};
  apply_filter(binding.exact, field->id, stats);
  if (stats.null_count == 0) described->Set(duckdb::StatsInfo::CANNOT_HAVE_NULL_VALUES);
  if (!stats.min.is_null()) {
    duckdb::NumericStats::SetMin(*described, to_duckdb(stats.min, field->type));
    duckdb::NumericStats::SetMax(*described, to_duckdb(stats.max, field->type));
  }
  return described;
}

void share_distinct_counts(duckdb::ClientContext& context, duckdb::LogicalOperator& plan) {
  EquatedColumns equated;
  equated.collect(plan);
  const auto counted = [&](const ScannedColumn& column) {
    return knowledge_of(context, *ScanBinding::of(*column.first)).distinct(column.second->id);
  };
  const auto count_of = [&](const ScannedColumn& column) -> int64_t& {
    ScanBinding& binding = *ScanBinding::of(*column.first);
    const auto [count, is_new] = binding.distinct_counts.try_emplace(
        column.second->id, std::max<int64_t>(counted(column).value_or(1), 1));
    if (is_new && !counted(column)) {
      const table::ScanPlan files = binding.survey(stats::kMaxSummarisedFiles);
      count->second = most_distinct(files, summarise(files, column.second->id));
    }
    return count->second;
  };
  for (bool changed = true; changed;) {
    changed = false;
    for (const auto& [left, right] : equated.pairs()) {
      const int64_t least = std::min(count_of(left), count_of(right));
      for (const ScannedColumn& column : {left, right}) {
        if (!counted(column)) changed = std::exchange(count_of(column), least) != least || changed;
      }
    }
  }
}

}  // namespace skipstone::sql
