#include "sql/workarounds/distinct_on.h"

#include <duckdb/execution/operator/join/join_filter_pushdown.hpp>
#include <duckdb/planner/operator/logical_comparison_join.hpp>
#include <duckdb/planner/operator/logical_distinct.hpp>
#include <duckdb/planner/operator/logical_get.hpp>
#include <duckdb/planner/operator/logical_top_n.hpp>

namespace skipstone::sql {
namespace {

using duckdb::LogicalOperator;
using Type = duckdb::LogicalOperatorType;

bool is_distinct_on(const LogicalOperator& op) {
  return op.type == Type::LOGICAL_DISTINCT &&
         op.Cast<duckdb::LogicalDistinct>().distinct_type == duckdb::DistinctType::DISTINCT_ON;
}

// Visits the scans that have a DISTINCT ON between them and the top of `op`.
template <typename Visit>
void for_each_scan_below_distinct_on(const LogicalOperator& op, bool is_below, const Visit& visit) {
  if (is_below && op.type == Type::LOGICAL_GET) visit(op.Cast<duckdb::LogicalGet>());
  for (const auto& child : op.children)
    for_each_scan_below_distinct_on(*child, is_below || is_distinct_on(op), visit);
}

}  // namespace

void keep_runtime_filters_above_distinct_on(LogicalOperator& plan) {
  for (const auto& child : plan.children) keep_runtime_filters_above_distinct_on(*child);
  if (plan.type == Type::LOGICAL_TOP_N) {
    // A scan ignores a bound that is never set.
    for_each_scan_below_distinct_on(plan, false, [&](const duckdb::LogicalGet&) {
      plan.Cast<duckdb::LogicalTopN>().dynamic_filter = nullptr;
    });
  } else if (plan.type == Type::LOGICAL_COMPARISON_JOIN) {
    const auto& pushdown = plan.Cast<duckdb::LogicalComparisonJoin>().filter_pushdown;
    if (!pushdown) return;
    for_each_scan_below_distinct_on(plan, false, [&](const duckdb::LogicalGet& get) {
      std::erase_if(pushdown->probe_info, [&](const duckdb::JoinFilterPushdownFilter& probe) {
        return probe.dynamic_filters == get.dynamic_filters;
      });
    });
  }
}

}  // namespace skipstone::sql
