#include "sql/optimizer/explain_analyze.h"

#include <duckdb/common/render_tree.hpp>
#include <duckdb/main/query_profiler.hpp>
#include <duckdb/planner/operator/logical_explain.hpp>
#include <duckdb/planner/operator/logical_projection.hpp>

#include "sql/scan/expressions.h"

namespace skipstone::sql {
namespace {

void add_estimates(duckdb::ProfilingNode& node) {
  for (const auto& child : node.children) add_estimates(*child);
  auto lines = node.GetOperatorMetrics().GetExtraInfo();
  const auto estimate = lines.find(duckdb::RenderTreeNode::ESTIMATED_CARDINALITY);
  if (estimate == lines.end() || estimate->second == "0") return;
  lines["Estimated Rows"] = std::string(estimate->second);
  node.GetOperatorMetrics().SetExtraInfo(std::move(lines));
}

// Runs above the operator that has rendered the profile, and renders it again.
void render_with_estimates(duckdb::DataChunk& input, duckdb::ExpressionState& state, duckdb::Vector& out) {
  duckdb::QueryProfiler& profiler = duckdb::QueryProfiler::Get(state.GetContext());
  duckdb::optional_ptr<duckdb::ProfilingNode> root;
  profiler.GetRootUnderLock([&](auto node) { root = node; });
  if (!root || root->children.empty() || root->children[0]->children.empty())
    return out.Reference(input.data[0]);
  // Our own projection is left out meanwhile. The profiler still refers to it.
  auto projection = std::move(root->children[0]);
  root->children[0] = std::move(projection->children[0]);
  add_estimates(*root->children[0]);
  out.Reference(duckdb::Value(profiler.QueryTreeToString()), duckdb::count_t(input.size()));
  projection->children[0] = std::move(root->children[0]);
  root->children[0] = std::move(projection);
}

}  // namespace

void show_estimates(duckdb::Optimizer& optimizer, duckdb::unique_ptr<duckdb::LogicalOperator>& plan) {
  if (plan->type != duckdb::LogicalOperatorType::LOGICAL_EXPLAIN) return;
  const auto& explain = plan->Cast<duckdb::LogicalExplain>();
  const bool is_text = explain.format == duckdb::ProfilerPrintFormat::Text() ||
                       (explain.format == duckdb::ProfilerPrintFormat::Default() &&
                        !duckdb::ClientConfig::GetConfig(optimizer.context).enable_profiler);
  if (explain.explain_type != duckdb::ExplainType::EXPLAIN_ANALYZE || !is_text) return;
  const duckdb::LogicalType text = duckdb::LogicalType::VARCHAR;
  duckdb::vector<duckdb::unique_ptr<duckdb::Expression>> columns;
  duckdb::vector<duckdb::unique_ptr<duckdb::Expression>> arguments;
  columns.push_back(duckdb::make_uniq<duckdb::BoundColumnRefExpression>(text, plan->GetColumnBindings()[0]));
  arguments.push_back(
      duckdb::make_uniq<duckdb::BoundColumnRefExpression>(text, plan->GetColumnBindings()[1]));
  const duckdb::ScalarFunction render("with_estimates", {text}, text, render_with_estimates);
  columns.push_back(duckdb::make_uniq<duckdb::BoundFunctionExpression>(duckdb::BoundScalarFunction(render),
                                                                       std::move(arguments), nullptr));
  auto projection =
      duckdb::make_uniq<duckdb::LogicalProjection>(optimizer.binder.GenerateTableIndex(), std::move(columns));
  projection->children.push_back(std::move(plan));
  plan = std::move(projection);
}

}  // namespace skipstone::sql
