#include "sql/optimizer/estimates.h"

#include <duckdb/execution/expression_executor.hpp>
#include <duckdb/storage/statistics/base_statistics.hpp>
#include <duckdb/storage/statistics/node_statistics.hpp>

#include "base/error.h"
#include "sql/convert/types.h"
#include "sql/optimizer/adaptive.h"
#include "sql/scan/expressions.h"
#include "sql/scan/fallible.h"

namespace skipstone::sql {
namespace {

using prune::ColumnSummary;
using prune::Predicate;
using stats::summarise;

std::optional<std::vector<size_t>> select_rows(duckdb::ClientContext& context, const EngineFilter& filter,
                                               const iceberg::Schema& schema,
                                               const std::vector<std::vector<const Value*>>& columns) try {
  duckdb::vector<duckdb::LogicalType> types;
  for (const int id : filter.field_ids) types.push_back(to_duckdb(schema.find(id)->type));
  duckdb::DataChunk chunk;
  chunk.Initialize(context, types);
  chunk.SetChildCardinality(columns[0].size());
  for (size_t column = 0; column < columns.size(); ++column) {
    const iceberg::Type& type = schema.find(filter.field_ids[column])->type;
    for (size_t row = 0; row < chunk.size(); ++row)
      chunk.data[column].SetValue(row, to_duckdb(*columns[column][row], type));
  }
  duckdb::SelectionVector selection(STANDARD_VECTOR_SIZE);
  const size_t count =
      chunk.size() == 0
          ? 0
          : duckdb::ExpressionExecutor(context, *filter.expression).SelectExpression(chunk, selection);
  std::vector<size_t> places(count);
  for (size_t i = 0; i < count; ++i) places[i] = count == chunk.size() ? i : selection.get_index(i);
  return places;
} catch (const std::exception&) {
  return std::nullopt;
}

stats::Expression describe_filter(duckdb::ClientContext& context, const EngineFilter& filter,
                                  const iceberg::Schema& schema) {
  using duckdb::ExpressionType;
  using Comparison = stats::Expression::Comparison;
  stats::Expression described{
      .field_ids = filter.field_ids, .shadow = filter.shadow, .can_fail = can_fail(*filter.expression)};
  described.select = [&](const auto& columns) { return select_rows(context, filter, schema, columns); };
  if (!duckdb::BoundComparisonExpression::IsComparison(*filter.expression) || filter.field_ids.size() != 2)
    return described;
  const auto& both = filter.expression->Cast<duckdb::BoundFunctionExpression>();
  if (both.GetChildren()[0]->GetExpressionType() != ExpressionType::BOUND_REF ||
      both.GetChildren()[1]->GetExpressionType() != ExpressionType::BOUND_REF)
    return described;
  const auto is = [&](auto... types) { return ((both.GetExpressionType() == types) || ...); };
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

}  // namespace

// Statistics are advice, so a query does without those that cannot be read. table_stats says why.
const stats::TableStatistics& knowledge_of(duckdb::ClientContext& context, const ScanBinding& binding) {
  if (binding.knowledge) return *binding.knowledge;
  try {
    const bool is_wanted = binding.is_weighed && is_switched_on(context, kStatisticsSetting);
    return binding.knowledge.emplace(
        is_wanted ? stats::statistics_of(*binding.target.table, binding.snapshot(), *binding.target.schema)
                  : stats::TableStatistics());
  } catch (const Error&) {
    return binding.knowledge.emplace();
  }
}

stats::Estimate estimate_of(duckdb::ClientContext& context, const ScanBinding& binding) {
  if (binding.estimate) return *binding.estimate;
  const table::ScanPlan& plan = binding.plan(context);
  const Predicate wanted = Predicate::all_of({binding.exact, binding.joined_ranges});
  std::vector<stats::Expression> expressions;
  for (const EngineFilter& filter : binding.engine_filters)
    expressions.push_back(describe_filter(context, filter, *binding.target.schema));
  try {
    binding.estimate = stats::estimate_rows(knowledge_of(context, binding), plan, wanted, expressions);
  } catch (const Error&) {  // the sample is decoded only now
    binding.estimate = stats::estimate_rows({}, plan, wanted, expressions);
  }
  return *binding.estimate;
}

duckdb::unique_ptr<duckdb::NodeStatistics> count_rows(duckdb::ClientContext& context,
                                                      const ScanBinding& binding) {
  const bool is_staged = binding.stage || try_stage(context, binding, estimate_of(context, binding));
  const auto estimate = static_cast<duckdb::idx_t>(std::max<int64_t>(
      is_staged ? binding.stage->joining_rows : std::llround(estimate_of(context, binding).rows), 1));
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
  auto described = duckdb::BaseStatistics::CreateUnknown(to_duckdb(field->type)).ToUnique();
  const auto shared = binding.distinct_counts.find(field->id);
  const auto counted = shared != binding.distinct_counts.end()
                           ? shared->second
                           : knowledge_of(context, binding).distinct(field->id);
  if (counted) described->SetDistinctCount(std::max<int64_t>(*counted, 1));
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

}  // namespace skipstone::sql
