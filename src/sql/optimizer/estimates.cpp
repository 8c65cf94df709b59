#include "sql/optimizer/estimates.h"

#include <duckdb/storage/statistics/base_statistics.hpp>
#include <duckdb/storage/statistics/node_statistics.hpp>

#include "base/error.h"
#include "sql/context.h"
#include "sql/convert/types.h"
#include "sql/optimizer/adaptive.h"

namespace skipstone::sql {
namespace {

using prune::ColumnSummary;
using prune::Predicate;
using stats::summarise;

// What DuckDB takes to pass a filter that stays in its plan.
constexpr double kDuckDbSelectivity = 0.2;

stats::Estimate estimate_rows(duckdb::ClientContext& context, const ScanBinding& binding) {
  const Predicate wanted = Predicate::all_of({binding.filters.exact, binding.prior.joined_ranges});
  std::vector<stats::Expression> expressions;
  for (const ResidualFilter& filter : binding.filters.residual)
    expressions.push_back(to_estimated(context, filter, *binding.target.schema));
  try {
    return stats::estimate_rows(binding.prior.statistics, *binding.planned.files, wanted, expressions);
  } catch (const Error&) {  // the sample is decoded only now
    return stats::estimate_rows({}, *binding.planned.files, wanted, expressions);
  }
}

// DuckDB may answer from a promise without running the scan, so making one counts as a read.
const table::ScanPlan& promised_files(const ScanBinding& binding) {
  if (binding.target.on_read) binding.target.on_read(binding.planned.predicate);
  return *binding.planned.files;
}

std::optional<int64_t> distinct_count(const PriorEstimates& prior, int field_id) {
  for (const auto* counts : {&prior.distinct_counts, &prior.other_distinct_counts}) {
    if (const auto found = counts->find(field_id); found != counts->end()) return found->second;
  }
  return prior.statistics.distinct(field_id);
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

stats::TableStatistics statistics_for(duckdb::ClientContext& context, const ScanTarget& target) try {
  if (!is_switched_on(context, kStatisticsSetting)) return {};
  return stats::statistics_of(*target.table, target.snapshot(), *target.schema);
} catch (const Error&) {
  return {};
}

void plan_read(duckdb::ClientContext& context, ScanBinding& binding) {
  PlannedRead& planned = binding.planned;
  Predicate by =
      is_switched_on(context, kSkippingSetting) ? binding.filters.predicate() : Predicate::always();
  if (!planned.files || by != planned.predicate) {
    planned.files =
        std::make_shared<const table::ScanPlan>(binding.target.plan(by, resources_of(context).threads));
    planned.predicate = std::move(by);
  }
  const stats::Estimate estimate = estimate_rows(context, binding);
  planned.estimated_rows = estimate.rows;
  if (!planned.stage) try_stage(context, binding, estimate);
}

duckdb::unique_ptr<duckdb::NodeStatistics> count_rows(const ScanBinding& binding) {
  const PlannedRead& planned = binding.planned;
  if (!planned.files)
    return duckdb::make_uniq<duckdb::NodeStatistics>(
        std::max<int64_t>(binding.target.survey(0).files_total.rows, 1));
  double rows = planned.estimated_rows;
  if (const std::shared_ptr<const Stage>& stage = planned.stage) {
    const double share_passing_later_filters =
        rows < stage->estimated_rows ? rows / stage->estimated_rows : 1;
    rows = static_cast<double>(stage->matches.counted_rows) * share_passing_later_filters;
  }
  const auto estimate = static_cast<duckdb::idx_t>(std::max<int64_t>(std::llround(rows), 1));
  const table::ScanPlan& plan = promised_files(binding);
  const bool counted = std::ranges::all_of(
      plan.tasks, [](const table::FileTask& task) { return task.file().record_count >= 0; });
  if (!counted || plan.tasks.empty()) return duckdb::make_uniq<duckdb::NodeStatistics>(estimate);
  return duckdb::make_uniq<duckdb::NodeStatistics>(estimate, plan.files_kept.rows);
}

duckdb::unique_ptr<duckdb::BaseStatistics> describe_column(duckdb::ClientContext& context,
                                                           const ScanBinding& binding,
                                                           duckdb::column_t column) {
  const iceberg::Field* field = binding.target.field_of(duckdb::ColumnIndex(column));
  if (field == nullptr || field->type.is_nested() || !binding.planned.files) return nullptr;
  const table::ScanPlan& plan = promised_files(binding);
  const Value::Kind kind = field->type.value_kind();
  const bool is_exact = kind == Value::Kind::kInteger || kind == Value::Kind::kDecimal;
  ColumnSummary stats = summarise(plan, field->id);
  auto described = duckdb::BaseStatistics::CreateUnknown(to_duckdb(field->type)).ToUnique();
  const auto counted = distinct_count(binding.prior, field->id);
  if (counted) described->SetDistinctCount(std::max<int64_t>(*counted, 1));
  if (!is_switched_on(context, kSkippingSetting)) return described;

  if (!is_exact) stats.min = stats.max = {};
  apply_filter(binding.filters.exact, field->id, stats);
  if (stats.null_count == 0) described->Set(duckdb::StatsInfo::CANNOT_HAVE_NULL_VALUES);
  if (!stats.min.is_null()) {
    duckdb::NumericStats::SetMin(*described, to_duckdb(stats.min, field->type));
    duckdb::NumericStats::SetMax(*described, to_duckdb(stats.max, field->type));
  }
  return described;
}

double estimate_condition(duckdb::ClientContext& context, ScanTarget target, const std::string& condition) {
  ScanBinding binding;
  binding.target = std::move(target);
  binding.prior.statistics = statistics_for(context, binding.target);
  auto filters = bind_condition(context, condition, *binding.target.schema);
  binding.filters.take(context, columns_of(*binding.target.schema), filters);
  plan_read(context, binding);
  return binding.planned.estimated_rows * (filters.empty() ? 1 : kDuckDbSelectivity);
}

}  // namespace skipstone::sql
