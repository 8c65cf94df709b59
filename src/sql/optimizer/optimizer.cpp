#include "sql/optimizer/optimizer.h"

#include <duckdb/execution/operator/join/join_filter_pushdown.hpp>
#include <duckdb/optimizer/join_filter_pushdown_optimizer.hpp>
#include <duckdb/planner/expression/bound_aggregate_expression.hpp>
#include <duckdb/planner/expression/bound_operator_expression.hpp>
#include <duckdb/planner/expression_iterator.hpp>
#include <duckdb/planner/operator/logical_aggregate.hpp>
#include <duckdb/planner/operator/logical_comparison_join.hpp>
#include <duckdb/planner/operator/logical_distinct.hpp>
#include <duckdb/planner/operator/logical_explain.hpp>
#include <duckdb/planner/operator/logical_projection.hpp>
#include <duckdb/planner/operator/logical_top_n.hpp>
#include <ranges>

#include "sql/optimizer/adaptive.h"
#include "sql/optimizer/join_keys.h"
#include "sql/scan/binding.h"
#include "sql/scan/expressions.h"
#include "sql/scan/fallible.h"

namespace skipstone::sql {
namespace {

using duckdb::ColumnBinding;
using duckdb::Expression;
using duckdb::LogicalOperator;
using Type = duckdb::LogicalOperatorType;
using Need = scan::Need;

template <typename Visit>
void for_each_operator(LogicalOperator& op, const Visit& visit) {
  visit(op);
  for (const auto& child : op.children) for_each_operator(*child, visit);
}

// Joins

bool chooses_among_rows(const LogicalOperator& op) {
  return (op.type == Type::LOGICAL_DISTINCT &&
          op.Cast<duckdb::LogicalDistinct>().distinct_type == duckdb::DistinctType::DISTINCT_ON);
}

bool filters_rows(LogicalOperator& plan) {
  return std::ranges::any_of(scans_in(plan), [](const duckdb::LogicalGet* get) {
    return ScanBinding::of(*get)->filter().kind != prune::Predicate::Kind::kTrue;
  });
}

void correct_join_filters(duckdb::LogicalComparisonJoin& join) {
  if (!join.filter_pushdown || join.filter_pushdown->probe_info.empty()) return;
  // DuckDB builds a Bloom filter only where it sees that the keys were filtered.
  const bool builds_on_left = join.children[1]->type == Type::LOGICAL_DELIM_GET;
  if (filters_rows(*join.children[builds_on_left ? 0 : 1]))
    join.filter_pushdown->build_side_has_filter = true;
  // It also pushes keys below a DISTINCT ON, which would then choose other rows.
  for_each_operator(*join.children[0], [&](LogicalOperator& op) {
    if (!chooses_among_rows(op)) return;
    for (const duckdb::LogicalGet* get : scans_in(op)) {
      std::erase_if(join.filter_pushdown->probe_info, [&](const duckdb::JoinFilterPushdownFilter& probe) {
        return probe.dynamic_filters == get->dynamic_filters;
      });
    }
  });
}

void open_to_join_keys(duckdb::Optimizer& optimizer, LogicalOperator& plan) {
  for (duckdb::LogicalGet* get : scans_in(plan)) get->function.filter_pushdown = true;
  duckdb::JoinFilterPushdownOptimizer(optimizer).VisitOperator(plan);
  for_each_operator(plan, [](LogicalOperator& op) {
    if (op.type == Type::LOGICAL_COMPARISON_JOIN)
      correct_join_filters(op.Cast<duckdb::LogicalComparisonJoin>());
  });
}

// ORDER BY ... LIMIT

// The scan and column that a value comes from, if dropping rows there by it drops just those rows here.
std::pair<duckdb::LogicalGet*, const iceberg::Field*> origin_of(LogicalOperator& op, ColumnBinding column) {
  if (const ScanBinding* binding = ScanBinding::of(op)) {
    auto& get = op.Cast<duckdb::LogicalGet>();
    if (get.table_index != column.table_index) return {};
    return {&get, binding->field_of(get.GetColumnIds()[column.column_index])};
  }
  if (op.type == Type::LOGICAL_PROJECTION &&
      op.Cast<duckdb::LogicalProjection>().table_index == column.table_index) {
    const auto below = column_of(*op.expressions[column.column_index]);
    if (below) return origin_of(*op.children[0], *below);
  }
  const bool keeps_left_rows = op.type == Type::LOGICAL_COMPARISON_JOIN &&
                               !duckdb::IsRightOuterJoin(op.Cast<duckdb::LogicalJoin>().join_type);
  if (op.type == Type::LOGICAL_FILTER || keeps_left_rows) return origin_of(*op.children[0], column);
  return {};
}

void rank_scan(duckdb::LogicalTopN& top) {
  using duckdb::ExpressionType;
  const duckdb::BoundOrderByNode& order = top.orders[0];
  const auto column = column_of(*order.expression);
  if (!column || top.dynamic_filter) return;
  const auto [get, field] = origin_of(*top.children[0], *column);
  if (field == nullptr || field->type.is_nested()) return;
  const bool descending = order.type == duckdb::OrderType::DESCENDING;
  const auto strict = descending ? ExpressionType::COMPARE_GREATERTHAN : ExpressionType::COMPARE_LESSTHAN;
  const auto with_ties =
      descending ? ExpressionType::COMPARE_GREATERTHANOREQUALTO : ExpressionType::COMPARE_LESSTHANOREQUALTO;
  // The constant is replaced before the filter counts as initialized.
  top.dynamic_filter = duckdb::make_shared_ptr<duckdb::DynamicFilterData>(
      top.orders.size() == 1 ? strict : with_ties, duckdb::Value(0));
  ScanBinding::of(*get)->top = TopN{
      {field->id, descending, order.null_order == duckdb::OrderByNullType::NULLS_FIRST}, top.dynamic_filter};
}

// DuckDB keeps a filter that may fail above projections and joins. It can still skip.
void hint_scans(duckdb::ClientContext& context, LogicalOperator& filter) {
  for (const duckdb::LogicalGet* get : scans_in(filter)) {
    const FieldOfColumn field_of = [&](const Expression& reference) -> const iceberg::Field* {
      const auto [origin, field] = origin_of(*filter.children[0], *column_of(reference));
      return origin == get ? field : nullptr;
    };
    std::vector<prune::Predicate>& hints = ScanBinding::of(*get)->hints;
    for (const auto& condition : filter.expressions) {
      if (condition->IsVolatile() || condition->HasParameter()) continue;
      prune::Predicate hint = translate_filter(context, *condition, field_of);
      if (!hint.field_ids().empty() && std::ranges::count(hints, hint) == 0) hints.push_back(std::move(hint));
    }
  }
}

// COUNT, MIN and MAX

// Adds up counts. Unlike SUM it gives a BIGINT, and 0 for no rows.
struct AddCounts {
  // NOLINTBEGIN(readability-identifier-naming): DuckDB's names
  template <typename State>
  static void Initialize(State& total) {
    total = 0;
  }
  template <typename Input, typename State, typename>
  static void Operation(State& total, const Input& count, duckdb::AggregateUnaryInput&) {
    total += count;
  }
  template <typename Input, typename State, typename>
  static void ConstantOperation(State& total, const Input& count, duckdb::AggregateUnaryInput&,
                                duckdb::idx_t rows) {
    total += count * static_cast<int64_t>(rows);
  }
  template <typename State, typename>
  static void Combine(const State& more, State& total, duckdb::AggregateInputData&) {
    total += more;
  }
  template <typename Result, typename State>
  static void Finalize(State& total, Result& result, duckdb::AggregateFinalizeData&) {
    result = total;
  }
  static bool IgnoreNull() { return true; }
  // NOLINTEND(readability-identifier-naming)
};

// An aggregation that reads a scan through projections alone.
class AggregatedScan {
 public:
  explicit AggregatedScan(duckdb::LogicalAggregate& aggregate) : aggregate_(aggregate) {
    LogicalOperator* op = aggregate.children[0].get();
    for (; op->type == Type::LOGICAL_PROJECTION; op = op->children[0].get()) {
      projections_.push_back(&op->Cast<duckdb::LogicalProjection>());
    }
    binding_ = ScanBinding::of(*op);
    if (binding_ != nullptr) get_ = &op->Cast<duckdb::LogicalGet>();
  }

  void answer_from_statistics() {
    if (binding_ == nullptr || get_->GetColumnIds().empty() || !get_->projection_ids.empty()) return;
    needs_.resize(get_->GetColumnIds().size());
    std::vector<std::pair<duckdb::unique_ptr<Expression>*, Need>> counts;
    for (auto& expression : aggregate_.expressions) {
      const auto& call = expression->Cast<duckdb::BoundAggregateExpression>();
      const duckdb::Identifier& name = call.Function().GetName();
      if (call.GetFilter() || call.GetOrderBys() ||
          call.StateExportMode() != duckdb::AggregateStateExportMode::NONE || call.IsDistinct() ||
          call.GetChildren().size() > 1)
        return;
      if (name == "count_star" || (name == "count" && call.GetChildren().empty())) {
        counts.emplace_back(&expression, Need{Need::Kind::kRowCount});
        continue;
      }
      const bool is_extreme = name == "min" || name == "max";
      const auto column =
          is_extreme || name == "count" ? plain_column(*call.GetChildren()[0], 0) : std::nullopt;
      if (!column) return;
      if (is_extreme) needs_[*column] = {Need::Kind::kExtremes, field_at(*column)};
      if (!is_extreme) counts.emplace_back(&expression, Need{Need::Kind::kValueCount, field_at(*column)});
    }
    if (!std::ranges::all_of(aggregate_.groups,
                             [&](const auto& group) { return require_one_value(*group, 0); }) ||
        !computes_only_groups()) {
      return;
    }
    for (const auto& [expression, need] : counts) *expression = add_up(need);
    binding_->needs = needs_;
  }

 private:
  const iceberg::Field* field_at(size_t column) const {
    const iceberg::Field* field = binding_->field_of(get_->GetColumnIds()[column]);
    return field != nullptr && !field->type.is_nested() ? field : nullptr;
  }

  // The scan's primitive column that an expression above projection `depth` merely passes on.
  std::optional<size_t> plain_column(const Expression& expression, size_t depth) const {
    const auto column = column_of(expression);
    if (!column) return std::nullopt;
    if (depth < projections_.size())
      return plain_column(*projections_[depth]->expressions[column->column_index], depth + 1);
    return field_at(column->column_index) != nullptr ? std::optional<size_t>(column->column_index)
                                                     : std::nullopt;
  }

  bool require_one_value(const Expression& expression, size_t depth) {
    if (const auto column = column_of(expression)) {
      const size_t place = column->column_index;
      if (depth < projections_.size()) {
        grouped_.insert(projections_[depth]->expressions[place].get());
        return require_one_value(*projections_[depth]->expressions[place], depth + 1);
      }
      needs_[place] = {Need::Kind::kOnlyValue, field_at(place)};
      return needs_[place].field != nullptr;
    }
    bool possible = !expression.IsVolatile();
    duckdb::ExpressionIterator::EnumerateChildren(
        expression, [&](const Expression& child) { possible = possible && require_one_value(child, depth); });
    return possible;
  }

  // Any other expression would be evaluated on rows that only stand in.
  bool computes_only_groups() const {
    return std::ranges::all_of(projections_, [&](const duckdb::LogicalProjection* projection) {
      return std::ranges::all_of(projection->expressions, [&](const auto& expression) {
        return column_of(*expression) || grouped_.contains(expression.get()) || expression->IsFoldable();
      });
    });
  }

  duckdb::unique_ptr<Expression> add_up(const Need& need) {
    const duckdb::LogicalType type = duckdb::LogicalType::BIGINT;
    const duckdb::column_t id = kFirstCountColumn + needs_.size();
    ColumnBinding column(get_->table_index, duckdb::ProjectionIndex(needs_.size()));
    get_->virtual_columns.emplace(id, duckdb::TableColumn("count", type));
    get_->AddColumnId(id);
    needs_.push_back(need);
    for (duckdb::LogicalProjection* projection : projections_ | std::views::reverse) {
      projection->expressions.push_back(duckdb::make_uniq<duckdb::BoundColumnRefExpression>(type, column));
      column = {projection->table_index, duckdb::ProjectionIndex(projection->expressions.size() - 1)};
    }
    auto function =
        duckdb::AggregateFunction::UnaryAggregate<int64_t, int64_t, int64_t, AddCounts>(type, type);
    function.SetName("add_counts");
    function.SetOrderDependent(duckdb::AggregateOrderDependent::NOT_ORDER_DEPENDENT);
    duckdb::vector<duckdb::unique_ptr<Expression>> arguments;
    arguments.push_back(duckdb::make_uniq<duckdb::BoundColumnRefExpression>(type, column));
    return duckdb::make_uniq<duckdb::BoundAggregateExpression>(duckdb::BoundAggregateFunction(function),
                                                               std::move(arguments), nullptr, nullptr,
                                                               duckdb::AggregateType::NON_DISTINCT);
  }

  duckdb::LogicalAggregate& aggregate_;
  std::vector<duckdb::LogicalProjection*> projections_;  // from the top down
  ScanBinding* binding_ = nullptr;
  duckdb::LogicalGet* get_ = nullptr;
  std::vector<Need> needs_;
  std::set<const Expression*> grouped_;
};

// DuckDB would turn TRY_CAST(big AS INT) > 0 into big > 0, which passes more rows.
void shield_try_casts(duckdb::unique_ptr<Expression>& expression) {
  duckdb::ExpressionIterator::EnumerateChildren(
      *expression, [](duckdb::unique_ptr<Expression>& child) { shield_try_casts(child); });
  if (!is_try_cast(*expression)) return;
  auto shield = duckdb::make_uniq<duckdb::BoundOperatorExpression>(duckdb::ExpressionType::OPERATOR_COALESCE,
                                                                   expression->GetReturnType());
  shield->GetChildrenMutable().push_back(std::move(expression));
  expression = std::move(shield);
}

}  // namespace

void prepare_scans(duckdb::ClientContext& context, LogicalOperator& plan) {
  const std::vector<duckdb::LogicalGet*> scans = scans_in(plan);
  const bool explains = plan.type == Type::LOGICAL_EXPLAIN;
  bool has_choices = false;
  for_each_operator(plan,
                    [&](const LogicalOperator& op) { has_choices = has_choices || op.children.size() > 1; });
  for (const duckdb::LogicalGet* get : scans) ScanBinding::of(*get)->is_weighed = has_choices || explains;
  describe_join_keys(context, plan);
  const bool runs =
      explains ? plan.Cast<duckdb::LogicalExplain>().explain_type == duckdb::ExplainType::EXPLAIN_ANALYZE
               : plan.type != Type::LOGICAL_PREPARE;
  if (scans.size() > 1 && runs && is_switched_on(context, kAdaptiveSetting) &&
      is_switched_on(context, kSkippingSetting))
    allow_stages(scans);
  for_each_operator(plan, [](LogicalOperator& op) {
    if (op.type == Type::LOGICAL_DELIM_JOIN) {
      for (const duckdb::LogicalGet* get : scans_in(op)) ScanBinding::of(*get)->shows_filter = true;
    }
    duckdb::LogicalOperatorVisitor::EnumerateExpressions(
        op, [](duckdb::unique_ptr<Expression>* expression) { shield_try_casts(*expression); });
  });
}

std::vector<duckdb::LogicalGet*> scans_in(LogicalOperator& plan) {
  std::vector<duckdb::LogicalGet*> scans;
  for_each_operator(plan, [&](LogicalOperator& op) {
    if (ScanBinding::of(op) != nullptr) scans.push_back(&op.Cast<duckdb::LogicalGet>());
  });
  return scans;
}

void finish_scans(duckdb::Optimizer& optimizer, LogicalOperator& plan) {
  const std::vector<duckdb::LogicalGet*> scans = scans_in(plan);
  for (duckdb::LogicalGet* get : scans) {
    const duckdb::ProjectionIndex shown = get->TryGetProjectionIndex(duckdb::COLUMN_IDENTIFIER_EMPTY);
    if (shown.IsValid() && get->table_filters.HasFilter(shown))
      get->table_filters.RemoveFilterByColumnIndex(shown);
    ScanBinding::of(*get)->rows_of_largest = 0;  // too late for a stage to help
  }
  if (scans.empty()) return;
  for_each_operator(plan, [](LogicalOperator& op) {
    duckdb::LogicalOperatorVisitor::EnumerateExpressions(
        op, [](duckdb::unique_ptr<Expression>* expression) { mark_fallible(**expression); });
  });
  if (!is_switched_on(optimizer.context, kSkippingSetting)) return;
  open_to_join_keys(optimizer, plan);
  pass_on_staged_keys(plan);
  for_each_operator(plan, [&](LogicalOperator& op) {
    if (op.type == Type::LOGICAL_FILTER) hint_scans(optimizer.context, op);
    if (op.type == Type::LOGICAL_TOP_N) rank_scan(op.Cast<duckdb::LogicalTopN>());
    if (op.type == Type::LOGICAL_AGGREGATE_AND_GROUP_BY)
      AggregatedScan(op.Cast<duckdb::LogicalAggregate>()).answer_from_statistics();
  });
}

}  // namespace skipstone::sql
