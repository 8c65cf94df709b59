#include "sql/optimizer/aggregates.h"

#include <duckdb/planner/expression/bound_aggregate_expression.hpp>
#include <duckdb/planner/expression_iterator.hpp>
#include <duckdb/planner/operator/logical_projection.hpp>
#include <ranges>

#include "sql/scan/binding.h"
#include "sql/scan/expressions.h"

namespace skipstone::sql {
namespace {

using duckdb::ColumnBinding;
using duckdb::Expression;
using duckdb::LogicalOperator;
using Type = duckdb::LogicalOperatorType;

using scan::ColumnAggregate;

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
    columns_.resize(get_->GetColumnIds().size());
    std::vector<std::pair<duckdb::unique_ptr<Expression>*, ColumnAggregate>> counts;
    for (auto& expression : aggregate_.expressions) {
      const auto& call = expression->Cast<duckdb::BoundAggregateExpression>();
      const duckdb::Identifier& name = call.Function().GetName();
      if (call.GetFilter() || call.GetOrderBys() ||
          call.StateExportMode() != duckdb::AggregateStateExportMode::NONE || call.IsDistinct() ||
          call.GetChildren().size() > 1)
        return;
      if (name == "count_star" || (name == "count" && call.GetChildren().empty())) {
        counts.emplace_back(&expression, ColumnAggregate{ColumnAggregate::Kind::kCountRows});
        continue;
      }
      const bool is_extreme = name == "min" || name == "max";
      const auto column =
          is_extreme || name == "count" ? plain_column(*call.GetChildren()[0], 0) : std::nullopt;
      if (!column) return;
      if (is_extreme) columns_[*column] = {ColumnAggregate::Kind::kMinMax, field_at(*column)};
      if (!is_extreme)
        counts.emplace_back(&expression,
                            ColumnAggregate{ColumnAggregate::Kind::kCountValues, field_at(*column)});
    }
    if (!std::ranges::all_of(aggregate_.groups,
                             [&](const auto& group) { return require_one_value(*group, 0); }) ||
        !computes_only_groups()) {
      return;
    }
    for (const auto& [expression, count] : counts) *expression = add_up(count);
    binding_->shortcuts.aggregates = columns_;
  }

 private:
  const iceberg::Field* field_at(size_t column) const {
    const iceberg::Field* field = binding_->target.field_of(get_->GetColumnIds()[column]);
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
      columns_[place] = {ColumnAggregate::Kind::kGroupKey, field_at(place)};
      return columns_[place].field != nullptr;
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

  duckdb::unique_ptr<Expression> add_up(const ColumnAggregate& count) {
    const duckdb::LogicalType type = duckdb::LogicalType::BIGINT;
    const duckdb::column_t id = kFirstCountColumn + columns_.size();
    ColumnBinding column(get_->table_index, duckdb::ProjectionIndex(columns_.size()));
    get_->virtual_columns.emplace(id, duckdb::TableColumn("count", type));
    get_->AddColumnId(id);
    columns_.push_back(count);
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
  std::vector<ColumnAggregate> columns_;
  std::set<const Expression*> grouped_;
};

}  // namespace

void answer_from_statistics(duckdb::LogicalAggregate& aggregate) {
  AggregatedScan(aggregate).answer_from_statistics();
}

}  // namespace skipstone::sql
