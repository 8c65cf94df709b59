#include "sql/optimizer/adaptive.h"

#include <duckdb/planner/operator/logical_aggregate.hpp>
#include <duckdb/planner/operator/logical_comparison_join.hpp>
#include <duckdb/planner/operator/logical_projection.hpp>

#include "sql/context.h"
#include "sql/scan/expressions.h"
#include "sql/scan/row_tests.h"

namespace skipstone::sql {
namespace {

using duckdb::ColumnBinding;
using duckdb::JoinType;
using duckdb::LogicalOperator;
using Type = duckdb::LogicalOperatorType;

// Beside the largest table: a scan is cheap below the first ratio, and below the second worth staging for its
// keys alone.
constexpr int64_t kCheapRatio = 8;
constexpr int64_t kTinyRatio = 100;
constexpr int64_t kMaxStagedRows = 4'000'000;
constexpr int64_t kRowsWorthAThread = 100'000;
constexpr size_t kMaxKeyRows = 32'768;
constexpr int64_t kScannedRowsPerKey = 200;

// One row group's share of a stage.
struct Passed {
  const table::FileTask* task = nullptr;
  std::vector<int64_t> positions;
  std::vector<std::vector<Value>> keys;  // for each key column
  int64_t joining_rows = 0;
};

std::map<uint64_t, Passed> run_filter(duckdb::ClientContext& context, const ScanBinding& binding,
                                      const std::vector<iceberg::Field>& keys) {
  const table::ScanPlan& plan = binding.plan(context);
  const scan::Source source = binding.source();
  const auto filter = std::make_shared<const scan::Filter>(source, binding.conjuncts());
  std::vector<const table::FileTask*> tasks;
  for (const table::FileTask& task : plan.tasks) tasks.push_back(&task);
  const Resources resources = resources_of(context);
  scan::MorselQueue queue(source, std::move(tasks),
                          {.filter = filter, .read_ahead_bytes = scan::read_ahead_share(resources)});
  const int threads =
      static_cast<int>(std::min<int64_t>(resources.threads, 1 + (plan.files_kept.rows / kRowsWorthAThread)));
  std::mutex mutex;
  std::map<uint64_t, Passed> by_morsel;
  std::atomic<size_t> rows = 0;
  const scan::Filter joining(source, {{binding.joined_ranges}});
  parallel_for(resources.workers().with_threads(threads), threads, [&](size_t) {
    scan::ScanRequest request{.columns = keys, .tests = expression_tests(context, binding, 0)};
    request.columns.push_back(*scan::metadata_field(iceberg::kRowPositionFieldId));
    scan::RowGroupScan scan(std::move(request));
    scan::RowFilter joins(joining, [&](int id) -> parquet::Cells& {
      return scan.cells(std::ranges::find(keys, id, &iceberg::Field::id) - keys.begin());
    });
    parquet::Scratch mask;
    const std::vector<iceberg::Field> fields = scan.fields_read(source, filter.get());
    while (const auto morsel = queue.next(fields)) {
      context.InterruptCheck();
      Passed passed{.task = morsel->task, .keys = std::vector<std::vector<Value>>(keys.size())};
      scan.start(morsel->file, scan::choose_rows(*morsel->file, *filter, morsel->group), filter);
      while (const size_t count = scan.next()) {
        const int64_t* positions = scan.cells(keys.size()).values.as<int64_t>();
        passed.positions.insert(passed.positions.end(), positions, positions + count);
        joins.evaluate(joining.conjuncts()[0].predicate, count, mask.reserve(count));
        passed.joining_rows += static_cast<int64_t>(parquet::count_ones(mask.as(), count));
        rows += count;
        if (rows > kMaxKeyRows) continue;
        for (size_t key = 0; key < keys.size(); ++key) {
          const parquet::Cells& cells = scan.cells(key);
          for (size_t row = 0; row < count; ++row) {
            if (!cells.is_null(row))
              passed.keys[key].push_back(parquet::value_of_cell(cells.cell(row), keys[key].type));
          }
        }
      }
      const std::scoped_lock lock(mutex);
      if (!passed.positions.empty()) by_morsel[morsel->number] = std::move(passed);
    }
  });
  return by_morsel;
}

Stage run_stage(duckdb::ClientContext& context, const ScanBinding& binding) {
  std::vector<iceberg::Field> keys;
  for (const auto& [id, count] : binding.distinct_counts) {
    if (const iceberg::Field& field = *binding.target.schema->find(id); !field.type.is_nested())
      keys.push_back(field);
  }
  Stage stage{.engine_filters = binding.engine_filters.size()};
  std::vector<std::vector<Value>> values(keys.size());
  std::map<const table::FileTask*, std::vector<int64_t>> by_task;
  for (auto& [number, passed] : run_filter(context, binding, keys)) {
    std::ranges::copy(passed.positions, std::back_inserter(by_task[passed.task]));
    stage.rows += std::ssize(passed.positions);
    stage.joining_rows += passed.joining_rows;
    for (size_t key = 0; key < keys.size(); ++key)
      std::ranges::move(passed.keys[key], std::back_inserter(values[key]));
  }
  for (auto& [task, positions] : by_task) stage.positions[task->file().path] = std::move(positions);
  // Keys that leave out little of their table are unlikely to leave out much of another.
  if (std::cmp_greater(stage.rows, kMaxKeyRows) || 2 * stage.rows > binding.plan(context).files_total.rows)
    return stage;
  for (size_t key = 0; key < keys.size(); ++key)
    stage.keys[keys[key].id] = prune::ValueSet::any_of(values[key]);
  return stage;
}

// The column that an expression passes on unchanged in value.
std::optional<ColumnBinding> same_values(const duckdb::Expression& expression) {
  const duckdb::Expression* narrow = cast_operand(expression);
  const bool widens = narrow != nullptr && narrow->GetReturnType() == duckdb::LogicalType::INTEGER &&
                      expression.GetReturnType() == duckdb::LogicalType::BIGINT;
  return column_of(widens ? *narrow : expression);
}

bool is_equality(const duckdb::JoinCondition& condition) {
  return condition.IsComparison() && condition.GetComparisonType() == duckdb::ExpressionType::COMPARE_EQUAL;
}

using ScanVisitor = std::function<void(ScanBinding&, const iceberg::Field&)>;

// Visits each scanned column that holds the value of `column` in every row of `op` where that is not NULL,
// and such that dropping rows by it there drops only rows with the same value here.
void visit_equals(LogicalOperator& op, ColumnBinding column, const ScanVisitor& visit) {
  if (ScanBinding* binding = ScanBinding::of(op)) {
    const auto& get = op.Cast<duckdb::LogicalGet>();
    const iceberg::Field* field = get.table_index == column.table_index
                                      ? binding->field_of(get.GetColumnIds()[column.column_index])
                                      : nullptr;
    if (field != nullptr && !field->type.is_nested()) visit(*binding, *field);
    return;
  }
  const auto follow = [&](const duckdb::Expression& expression, size_t child) {
    if (const auto below = same_values(expression)) visit_equals(*op.children[child], *below, visit);
  };
  if (op.type == Type::LOGICAL_FILTER) return visit_equals(*op.children[0], column, visit);
  if (op.type == Type::LOGICAL_PROJECTION &&
      op.Cast<duckdb::LogicalProjection>().table_index == column.table_index) {
    return follow(*op.expressions[column.column_index], 0);
  }
  if (op.type == Type::LOGICAL_AGGREGATE_AND_GROUP_BY) {
    const auto& aggregate = op.Cast<duckdb::LogicalAggregate>();
    if (aggregate.group_index == column.table_index && aggregate.grouping_sets.size() <= 1)
      follow(*aggregate.groups[column.column_index], 0);
    return;
  }
  if (op.type != Type::LOGICAL_COMPARISON_JOIN) return;
  const auto& join = op.Cast<duckdb::LogicalComparisonJoin>();
  const JoinType type = join.join_type;
  const bool matches_all = type == JoinType::INNER || type == JoinType::SEMI || type == JoinType::RIGHT_SEMI;
  if (matches_all || type == JoinType::LEFT || type == JoinType::ANTI)
    visit_equals(*op.children[0], column, visit);
  if (matches_all || type == JoinType::RIGHT || type == JoinType::RIGHT_ANTI)
    visit_equals(*op.children[1], column, visit);
  for (const duckdb::JoinCondition& condition : join.conditions) {
    if (!matches_all || !is_equality(condition)) continue;
    if (same_values(condition.GetLHS()) == column) follow(condition.GetRHS(), 1);
    if (same_values(condition.GetRHS()) == column) follow(condition.GetLHS(), 0);
  }
}

void pass_keys(LogicalOperator& from, ColumnBinding key, LogicalOperator& to, ColumnBinding column) {
  visit_equals(from, key, [&](const ScanBinding& source, const iceberg::Field& key_field) {
    if (!source.stage || !source.stage->keys.contains(key_field.id)) return;
    const prune::ValueSet& keys = source.stage->keys.at(key_field.id);
    visit_equals(to, column, [&](ScanBinding& target, const iceberg::Field& field) {
      if (target.stage ||
          std::ssize(keys.intervals()) * kScannedRowsPerKey > target.survey(0).files_total.rows)
        return;
      target.staged_keys.push_back({field.id, {source.stage, &keys}, source.target.name});
    });
  });
}

}  // namespace

void allow_stages(std::span<duckdb::LogicalGet* const> scans) {
  int64_t largest = 0;
  for (const duckdb::LogicalGet* get : scans)
    largest = std::max(largest, ScanBinding::of(*get)->survey(0).files_total.rows);
  for (const duckdb::LogicalGet* get : scans) ScanBinding::of(*get)->rows_of_largest = largest;
}

bool try_stage(duckdb::ClientContext& context, const ScanBinding& binding, const stats::Estimate& estimate) {
  if (binding.stage) return true;
  const int64_t rows = binding.plan(context).files_kept.rows;
  const bool has_filter =
      binding.exact.kind != prune::Predicate::Kind::kTrue || !binding.engine_filters.empty();
  if (!has_filter || rows == 0 || rows > kMaxStagedRows ||
      rows * (estimate.is_doubtful ? kCheapRatio : kTinyRatio) > binding.rows_of_largest)
    return false;
  try {
    Stage stage = run_stage(context, binding);
    stage.estimated_rows = std::llround(estimate.rows);
    binding.stage = std::make_shared<const Stage>(std::move(stage));
    return true;
  } catch (const std::exception&) {
    context.InterruptCheck();
    // The query may never reach the row that failed. If it does, it fails there.
    binding.rows_of_largest = 0;
    return false;
  }
}

void pass_on_staged_keys(LogicalOperator& plan) {
  for (const auto& child : plan.children) pass_on_staged_keys(*child);
  if (plan.type != Type::LOGICAL_COMPARISON_JOIN) return;
  const auto& join = plan.Cast<duckdb::LogicalComparisonJoin>();
  const JoinType type = join.join_type;
  const bool matches_all = type == JoinType::INNER || type == JoinType::SEMI || type == JoinType::RIGHT_SEMI;
  for (const duckdb::JoinCondition& condition : join.conditions) {
    if (!is_equality(condition)) continue;
    const auto left = same_values(condition.GetLHS());
    const auto right = same_values(condition.GetRHS());
    if (!left || !right) continue;
    if (matches_all || type == JoinType::RIGHT || type == JoinType::RIGHT_ANTI)
      pass_keys(*plan.children[1], *right, *plan.children[0], *left);
    if (matches_all || type == JoinType::LEFT || type == JoinType::ANTI)
      pass_keys(*plan.children[0], *left, *plan.children[1], *right);
  }
}

}  // namespace skipstone::sql
