#include "sql/scan/estimates.h"

#include <duckdb/planner/expression_iterator.hpp>
#include <duckdb/storage/statistics/base_statistics.hpp>
#include <duckdb/storage/statistics/node_statistics.hpp>

#include "sql/types.h"

namespace skipstone::sql {
namespace {

using prune::ColumnSummary;
using prune::Predicate;

// Past this, gathering bounds would take longer than it saves.
constexpr size_t kMaxSummarisedFiles = 20'000;
constexpr double kUnknownShare = 0.2;
constexpr double kPointShare = 0.05;

// Bounds are NULL, and the count of NULLs negative, unless every file gives them.
ColumnSummary summarise(const table::ScanPlan& plan, int field_id) {
  if (plan.tasks.empty() || plan.tasks.size() > kMaxSummarisedFiles) return {};
  ColumnSummary whole{.row_count = plan.files_kept.rows, .null_count = 0};
  bool bounded = true;
  for (const table::FileTask& task : plan.tasks) {
    const ColumnSummary file = scan::file_stats(task, field_id);
    whole.null_count = whole.null_count < 0 || file.null_count < 0 ? prune::kUnknownCount : whole.null_count + file.null_count;
    if (file.min.is_null() || file.max.is_null()) {
      bounded = bounded && file.null_count >= 0 && file.null_count == task.file().record_count;
      continue;
    }
    if (whole.min.is_null() || file.min < whole.min) whole.min = file.min;
    if (whole.max.is_null() || file.max > whole.max) whole.max = file.max;
  }
  if (!bounded) whole.min = whole.max = {};
  return whole;
}

double as_number(const Value& value) {
  if (value.kind() == Value::Kind::kReal) return value.as_real();
  return static_cast<double>(value.kind() == Value::Kind::kDecimal ? value.as_decimal() : value.as_integer());
}

// Values are taken to be spread evenly between the bounds.
double share_of_values(const prune::ValueSet& values, const ColumnSummary& stats) {
  if (values.is_everything()) return 1;
  const bool measurable = !stats.min.is_null() && stats.min.kind() != Value::Kind::kBytes && stats.min < stats.max;
  const double step = stats.min.kind() == Value::Kind::kReal ? 0 : 1;
  double share = 0;
  for (const prune::Interval& interval : values.intervals()) {
    if (!measurable || (interval.is_point() && step == 0)) {
      const bool open_ended = interval.low.is_null() || interval.high.is_null();
      share += interval.is_point() ? kPointShare : (open_ended ? 0.45 : kUnknownShare);
      continue;
    }
    const double low = as_number(interval.low.is_null() ? stats.min : std::max(interval.low, stats.min));
    const double high = as_number(interval.high.is_null() ? stats.max : std::min(interval.high, stats.max));
    if (low <= high) share += (high - low + step) / (as_number(stats.max) - as_number(stats.min) + step);
  }
  return std::isfinite(share) ? std::min(share, 1.0) : kUnknownShare;
}

double share_passing(const Predicate& predicate, const table::ScanPlan& plan) {
  if (predicate.kind == Predicate::Kind::kFalse) return 0;
  if (predicate.kind == Predicate::Kind::kOpaque) return kUnknownShare;
  if (predicate.kind == Predicate::Kind::kColumn) {
    const ColumnSummary stats = summarise(plan, predicate.field_id);
    const double nulls = stats.null_count < 0 ? kPointShare
                                              : static_cast<double>(stats.null_count) / static_cast<double>(std::max<int64_t>(stats.row_count, 1));
    return (predicate.matches_null ? nulls : 0) + ((1 - nulls) * share_of_values(predicate.values, stats));
  }
  const bool any = predicate.kind == Predicate::Kind::kOr;
  double product = 1;
  for (const Predicate& child : predicate.children) {
    const double share = share_passing(child, plan);
    product *= any ? 1 - share : share;
  }
  return any ? 1 - product : product;
}

int64_t most_distinct(const table::ScanPlan& plan, const ColumnSummary& stats) {
  const int64_t rows = std::max<int64_t>(plan.files_total.rows, 1);
  if (stats.min.kind() != Value::Kind::kInteger || plan.files_kept.count < plan.files_total.count) return rows;
  return static_cast<int64_t>(std::min<Int128>(rows, Int128{stats.max.as_integer()} - stats.min.as_integer() + 1));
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
    if (ScanBinding::of(op) != nullptr) scans_[op.Cast<duckdb::LogicalGet>().table_index] = &op.Cast<duckdb::LogicalGet>();
    if (op.type == duckdb::LogicalOperatorType::LOGICAL_PROJECTION) {
      projections_[op.Cast<duckdb::LogicalProjection>().table_index] = &op;
    }
    if (scans_.size() < 2) return;
    if (op.type == duckdb::LogicalOperatorType::LOGICAL_FILTER) {
      for (const auto& condition : op.expressions) collect(*condition);
    } else if (op.type == duckdb::LogicalOperatorType::LOGICAL_COMPARISON_JOIN) {
      for (const duckdb::JoinCondition& condition : op.Cast<duckdb::LogicalComparisonJoin>().conditions) {
        if (condition.comparison == duckdb::ExpressionType::COMPARE_EQUAL) equate(*condition.left, *condition.right);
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
      duckdb::ExpressionIterator::EnumerateChildren(condition, [&](const duckdb::Expression& child) { collect(child); });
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

duckdb::unique_ptr<duckdb::NodeStatistics> estimate_rows(duckdb::ClientContext& context, const ScanBinding& binding) {
  const table::ScanPlan& plan = binding.plan(context);
  double rows = static_cast<double>(plan.files_kept.rows) * share_passing(binding.exact, plan);
  for (const EngineFilter& filter : binding.engine_filters) rows *= share_passing(filter.shadow, plan);
  const auto estimate = static_cast<duckdb::idx_t>(std::max(rows, 1.0));
  const bool counted = std::ranges::all_of(plan.tasks, [](const table::FileTask& task) { return task.file().record_count >= 0; });
  if (!counted || plan.tasks.empty()) return duckdb::make_uniq<duckdb::NodeStatistics>(estimate);
  return duckdb::make_uniq<duckdb::NodeStatistics>(estimate, plan.files_kept.rows);
}

duckdb::unique_ptr<duckdb::BaseStatistics> describe_column(duckdb::ClientContext& context, const ScanBinding& binding,
                                                           duckdb::column_t column) {
  const iceberg::Field* field = binding.field_of(duckdb::ColumnIndex(column));
  if (field == nullptr || field->type.is_nested()) return nullptr;
  const table::ScanPlan& plan = binding.plan(context);
  const Value::Kind kind = field->type.value_kind();
  const bool is_exact = kind == Value::Kind::kInteger || kind == Value::Kind::kDecimal;
  ColumnSummary stats = summarise(plan, field->id);
  auto described = duckdb::BaseStatistics::CreateUnknown(to_duckdb(field->type)).ToUnique();
  const auto shared = binding.distinct_counts.find(field->id);
  described->SetDistinctCount(shared != binding.distinct_counts.end() ? shared->second : most_distinct(plan, stats));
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

void share_distinct_counts(duckdb::LogicalOperator& plan) {
  EquatedColumns equated;
  equated.collect(plan);
  const auto count_of = [&](const ScannedColumn& column) -> int64_t& {
    ScanBinding& binding = *ScanBinding::of(*column.first);
    const auto [count, is_new] = binding.distinct_counts.try_emplace(column.second->id);
    if (is_new) {
      const table::ScanPlan files = binding.survey(kMaxSummarisedFiles);
      count->second = most_distinct(files, summarise(files, column.second->id));
    }
    return count->second;
  };
  for (bool changed = true; changed;) {
    changed = false;
    for (const auto& [left, right] : equated.pairs()) {
      changed = changed || count_of(left) != count_of(right);
      count_of(left) = count_of(right) = std::min(count_of(left), count_of(right));
    }
  }
}

}  // namespace skipstone::sql
