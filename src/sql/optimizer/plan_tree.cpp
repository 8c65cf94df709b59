#include "sql/optimizer/plan_tree.h"

#include <duckdb/planner/operator/logical_join.hpp>
#include <duckdb/planner/operator/logical_projection.hpp>

#include "sql/scan/expressions.h"

namespace skipstone::sql {

using duckdb::ColumnBinding;
using duckdb::LogicalOperator;
using Type = duckdb::LogicalOperatorType;

std::vector<duckdb::LogicalGet*> scans_in(LogicalOperator& plan) {
  std::vector<duckdb::LogicalGet*> scans;
  for_each_operator(plan, [&](LogicalOperator& op) {
    if (ScanBinding::of(op) != nullptr) scans.push_back(&op.Cast<duckdb::LogicalGet>());
  });
  return scans;
}

std::pair<duckdb::LogicalGet*, const iceberg::Field*> origin_of(LogicalOperator& op, ColumnBinding column) {
  if (const ScanBinding* binding = ScanBinding::of(op)) {
    auto& get = op.Cast<duckdb::LogicalGet>();
    if (get.table_index != column.table_index) return {};
    return {&get, binding->target.field_of(get.GetColumnIds()[column.column_index])};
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

}  // namespace skipstone::sql
