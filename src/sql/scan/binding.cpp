#include "sql/scan/binding.h"

#include <duckdb/common/serializer/deserializer.hpp>
#include <duckdb/common/serializer/serializer.hpp>
#include <duckdb/parallel/task_scheduler.hpp>
#include <duckdb/planner/expression/bound_reference_expression.hpp>
#include <duckdb/planner/expression_iterator.hpp>
#include <duckdb/planner/filter/expression_filter.hpp>
#include <shared_mutex>

#include "scan/batch_reader.h"
#include "sql/scan/expressions.h"
#include "sql/scan/fallible.h"
#include "sql/scan/translate.h"
#include "table/table.h"

namespace skipstone::sql {
namespace {

using duckdb::Expression;
using prune::Predicate;
using Use = scan::Conjunct::Use;

// DuckDB turns a longer list into a join, but only in a filter that stays in the plan.
constexpr size_t kMaxEvaluatedList = 10;

thread_local std::vector<ScanBinding> serialized_bindings;

// Points the expression at places in `field_ids`. Fails if it needs more than primitive fields.
bool refer_to_fields(duckdb::unique_ptr<Expression>& expression, const FieldOfColumn& field_of,
                     std::vector<int>& field_ids) {
  if (const iceberg::Field* field = named_field(*expression, field_of)) {
    const size_t place = std::ranges::find(field_ids, field->id) - field_ids.begin();
    if (place == field_ids.size()) field_ids.push_back(field->id);
    expression = duckdb::make_uniq<duckdb::BoundReferenceExpression>(duckdb::Identifier(field->name),
                                                                     expression->GetReturnType(), place);
    return !field->type.is_nested();
  }
  bool usable = expression->GetExpressionClass() != duckdb::ExpressionClass::BOUND_COLUMN_REF;
  size_t children = 0;
  duckdb::ExpressionIterator::EnumerateChildren(*expression, [&](duckdb::unique_ptr<Expression>& child) {
    usable = usable && refer_to_fields(child, field_of, field_ids);
    ++children;
  });
  const bool tests_list = expression->GetExpressionType() == duckdb::ExpressionType::COMPARE_IN ||
                          expression->GetExpressionType() == duckdb::ExpressionType::COMPARE_NOT_IN;
  return usable && (!tests_list || children <= kMaxEvaluatedList + 1);
}

}  // namespace

bool is_switched_on(duckdb::ClientContext& context, const char* setting) {
  duckdb::Value value;
  return !context.TryGetCurrentSetting(setting, value) || value.IsNull() || duckdb::BooleanValue::Get(value);
}

bool EngineFilter::operator==(const EngineFilter& other) const {
  return field_ids == other.field_ids && expression->Equals(*other.expression);
}

Predicate TopN::current_bound(const iceberg::Schema& schema) const {
  if (!bound->initialized) return Predicate::always();
  const iceberg::Field& field = *schema.find(ranking.field_id);
  const duckdb::Value last = [&] {
    const std::shared_lock lock(bound->lock);
    return bound->constant;
  }();
  Predicate values = compared_with(field, bound->comparison_type, last);
  return ranking.nulls_first ? Predicate::any_of({std::move(values), Predicate::is_null(ranking.field_id)})
                             : values;
}

ScanBinding* ScanBinding::of(const duckdb::LogicalOperator& op) {
  if (op.type != duckdb::LogicalOperatorType::LOGICAL_GET) return nullptr;
  return dynamic_cast<ScanBinding*>(op.Cast<duckdb::LogicalGet>().bind_data.get());
}

bool ScanBinding::Equals(const duckdb::FunctionData& other) const {
  const auto* that = dynamic_cast<const ScanBinding*>(&other);
  return that != nullptr && target.table == that->target.table && snapshot() == that->snapshot() &&
         target.entry.get() == that->target.entry.get() && *target.schema == *that->target.schema &&
         exact == that->exact && engine_filters == that->engine_filters && hints == that->hints &&
         taken_files == that->taken_files && !top && !that->top && needs.empty() && that->needs.empty();
}

const iceberg::Field* ScanBinding::field_of(const duckdb::ColumnIndex& column) const {
  return column.IsVirtualColumn() ? nullptr : &target.schema->fields.at(column.GetPrimaryIndex());
}

void ScanBinding::push_filters(duckdb::ClientContext& context, duckdb::LogicalGet& get,
                               duckdb::vector<duckdb::unique_ptr<Expression>>& filters) {
  const FieldOfColumn field_of_column = [&](const Expression& reference) -> const iceberg::Field* {
    if (reference.GetExpressionClass() != duckdb::ExpressionClass::BOUND_COLUMN_REF) return nullptr;
    const auto& column = reference.Cast<duckdb::BoundColumnRefExpression>();
    if (column.Depth() > 0 || column.Binding().table_index != get.table_index) return nullptr;
    return field_of(get.GetColumnIds()[column.Binding().column_index]);
  };
  const size_t offered = filters.size();
  take_filters(context, field_of_column, filters);
  if (shows_filter && filters.size() < offered && !get.table_filters.HasFilters()) {
    const duckdb::LogicalType type = duckdb::LogicalType::BOOLEAN;
    auto is_null = duckdb::ExpressionFilter::CreateNullCheckExpression(
        duckdb::make_uniq<duckdb::BoundReferenceExpression>(type, 0),
        duckdb::ExpressionType::OPERATOR_IS_NULL);
    get.table_filters.PushFilter(get.AddColumnId(duckdb::COLUMN_IDENTIFIER_EMPTY),
                                 duckdb::make_uniq<duckdb::ExpressionFilter>(
                                     duckdb::CreateOptionalFilterExpression(std::move(is_null), type)));
  }
}

void ScanBinding::take_filters(duckdb::ClientContext& context, const FieldOfColumn& field_of_column,
                               duckdb::vector<duckdb::unique_ptr<Expression>>& filters) {
  if (!filters.empty()) estimate.reset();
  // With skipping off DuckDB judges every row, so that the setting checks the translation as well.
  const bool trusts_translation = is_switched_on(context, kSkippingSetting);
  duckdb::vector<duckdb::unique_ptr<Expression>> left;
  for (auto& filter : filters) {
    const bool movable = !filter->IsVolatile() && !filter->HasParameter() && !filter->HasSubquery();
    Predicate predicate =
        movable ? translate_filter(context, *filter, field_of_column) : Predicate::opaque(filter->ToString());
    if (trusts_translation && predicate.is_exact()) {
      if (stage) unstaged = Predicate::all_of({std::move(unstaged), predicate});
      exact = Predicate::all_of({std::move(exact), std::move(predicate)});
      continue;
    }
    auto expression = filter->Copy();
    std::vector<int> field_ids;
    if (trusts_translation && movable && refer_to_fields(expression, field_of_column, field_ids) &&
        !field_ids.empty()) {
      mark_fallible(*expression);
      engine_filters.push_back({std::shared_ptr<const Expression>(expression.release()), std::move(field_ids),
                                std::move(predicate)});
      continue;
    }
    if (std::ranges::find(hints, predicate) == hints.end()) hints.push_back(std::move(predicate));
    left.push_back(std::move(filter));
  }
  filters = std::move(left);
}

Predicate ScanBinding::filter() const {
  if (hints.empty() && engine_filters.empty()) return exact;
  std::vector<Predicate> parts = hints;
  parts.push_back(exact);
  for (const EngineFilter& engine_filter : engine_filters) parts.push_back(engine_filter.shadow);
  return Predicate::all_of(std::move(parts));
}

std::vector<scan::Conjunct> ScanBinding::conjuncts() const {
  std::vector<scan::Conjunct> all;
  all.reserve(engine_filters.size());
  for (const EngineFilter& engine_filter : engine_filters)
    all.push_back({engine_filter.shadow, Use::kSkipOnly});
  scan::add_conjuncts(exact, stage ? Use::kSkipOnly : Use::kRequired, all);
  scan::add_conjuncts(unstaged, Use::kRequired, all);
  for (const Predicate& hint : hints) all.push_back({hint, Use::kSkipOnly});
  return all;
}

const iceberg::Snapshot* ScanBinding::snapshot() const {
  return target.snapshot_id ? &target.table->snapshot(*target.snapshot_id) : target.table->current_snapshot();
}

scan::Source ScanBinding::source() const {
  scan::Source source = scan::source_of(*target.table);
  source.schema = target.schema;
  return source;
}

std::shared_ptr<const table::ScanPlan> ScanBinding::plan(const Predicate& by, int threads) const {
  if (target.on_read) target.on_read(by);
  if (planned && by == planned_by) return planned;
  return std::make_shared<const table::ScanPlan>(table::plan_scan(*target.table->storage(),
                                                                  target.table->metadata(), snapshot(),
                                                                  *target.schema, by, {.threads = threads}));
}

const table::ScanPlan& ScanBinding::plan(duckdb::ClientContext& context) const {
  Predicate by = is_switched_on(context, kSkippingSetting) ? filter() : Predicate::always();
  if (!planned || by != planned_by) {
    planned = plan(by, static_cast<int>(duckdb::TaskScheduler::GetScheduler(context).NumberOfThreads()));
    planned_by = std::move(by);
  }
  return *planned;
}

table::ScanPlan ScanBinding::survey(size_t most_files) const {
  const auto plan_by = [&](const Predicate& by) {
    return table::plan_scan(*target.table->storage(), target.table->metadata(), snapshot(), *target.schema,
                            by);
  };
  table::ScanPlan totals = plan_by(Predicate::never());
  return std::cmp_greater(totals.files_total.count, most_files) ? totals : plan_by(Predicate::always());
}

void serialize_binding(duckdb::Serializer& serializer, duckdb::optional_ptr<duckdb::FunctionData> bind_data,
                       const duckdb::BoundTableFunction&) {
  const auto& binding = bind_data->Cast<ScanBinding>();
  const auto equal = std::ranges::find_if(serialized_bindings,
                                          [&](const ScanBinding& other) { return binding.Equals(other); });
  const auto place = static_cast<uint64_t>(equal - serialized_bindings.begin());
  if (equal == serialized_bindings.end()) serialized_bindings.emplace_back();
  // An equal one may be left from a failed statement, and report to its transaction.
  serialized_bindings[place] = binding;
  serializer.WriteProperty(100, "place", place);
}

duckdb::unique_ptr<duckdb::FunctionData> deserialize_binding(duckdb::Deserializer& deserializer,
                                                             duckdb::BoundTableFunction&) {
  return serialized_bindings.at(deserializer.ReadProperty<uint64_t>(100, "place")).Copy();
}

void forget_serialized_bindings() { serialized_bindings.clear(); }

duckdb::unique_ptr<duckdb::FunctionData> bind_table_scan(ScanTarget target) {
  auto binding = duckdb::make_uniq<ScanBinding>();
  binding->target = std::move(target);
  return binding;
}

bool is_table_scan(const duckdb::FunctionData* bind_data) {
  return dynamic_cast<const ScanBinding*>(bind_data) != nullptr;
}

const ScanTarget& scan_target(const duckdb::FunctionData& bind_data) {
  return bind_data.Cast<ScanBinding>().target;
}

Predicate scan_filter(const duckdb::FunctionData& bind_data) {
  return bind_data.Cast<ScanBinding>().filter();
}

std::vector<table::FileTask> take_matching_files(duckdb::FunctionData& bind_data) {
  auto& binding = bind_data.Cast<ScanBinding>();
  const auto plan = binding.plan(binding.filter(), 1);
  std::vector<table::FileTask> taken;
  for (const table::FileTask& task : plan->tasks) {
    if (task.verdict != prune::Verdict::kAll) continue;
    binding.taken_files.insert(task.file().path);
    taken.push_back(task);
  }
  return taken;
}

}  // namespace skipstone::sql
