#include "sql/optimizer/explain.h"

#include <duckdb/common/render_tree.hpp>
#include <duckdb/main/query_profiler.hpp>
#include <duckdb/parser/parser.hpp>
#include <duckdb/parser/statement/explain_statement.hpp>
#include <duckdb/planner/operator/logical_explain.hpp>
#include <duckdb/planner/operator/logical_projection.hpp>
#include <duckdb/planner/planner.hpp>

#include "base/error.h"
#include "scan/skipping/skipping_report.h"
#include "sql/context.h"
#include "sql/functions/row_function.h"
#include "sql/optimizer/optimizer.h"
#include "sql/scan/binding.h"
#include "sql/scan/expressions.h"

namespace skipstone::sql {
namespace {

duckdb::unique_ptr<duckdb::LogicalOperator> optimized_plan(duckdb::ClientContext& context,
                                                           const std::string& text) {
  duckdb::Parser parser(context);
  parser.ParseQuery(text);
  if (parser.statements.size() != 1) fail(ErrorKind::kInvalidInput, "EXPLAIN SKIPPING takes one statement");
  duckdb::Planner planner(context);
  planner.CreatePlan(duckdb::make_uniq<duckdb::ExplainStatement>(std::move(parser.statements[0])));
  if (!planner.plan) fail(ErrorKind::kInvalidInput, "EXPLAIN SKIPPING needs values in place of parameters");
  return duckdb::Optimizer(*planner.binder, context).Optimize(std::move(planner.plan));
}

std::vector<int> fields_read(const duckdb::LogicalGet& get, const ScanBinding& binding) {
  std::vector<int> ids = binding.filter().field_ids();
  for (const EngineFilter& filter : binding.engine_filters)
    ids.insert(ids.end(), filter.field_ids.begin(), filter.field_ids.end());
  for (const duckdb::ColumnIndex& column : get.GetColumnIds()) {
    if (const iceberg::Field* field = binding.field_of(column)) ids.push_back(field->id);
  }
  return ids;
}

std::vector<Row> explain_skipping(duckdb::ClientContext& context, const Arguments& arguments) {
  const auto plan = optimized_plan(context, arguments.text(0));
  const auto figure = [](std::optional<int64_t> number) {
    return number ? duckdb::Value::BIGINT(*number) : duckdb::Value();
  };
  std::vector<Row> rows;
  for (const duckdb::LogicalGet* get : scans_in(*plan)) {
    const ScanBinding& binding = *ScanBinding::of(*get);
    const scan::SkippingQuestion question{.source = binding.source(),
                                          .conjuncts = is_switched_on(context, kSkippingSetting)
                                                           ? binding.conjuncts()
                                                           : std::vector<scan::Conjunct>(),
                                          .field_ids = fields_read(*get, binding),
                                          .plan =
                                              [&](const prune::Predicate& filter) {
                                                return binding.plan(filter, resources_of(context).threads);
                                              },
                                          .resources = resources_of(context)};
    for (const scan::SkippingLine& line : scan::report_skipping(question)) {
      rows.push_back({binding.target.name, line.level, figure(line.total.count), figure(line.kept.count),
                      figure(line.total.rows), figure(line.kept.rows), figure(line.total.bytes),
                      figure(line.kept.bytes),
                      line.note.empty() ? duckdb::Value() : duckdb::Value(line.note)});
    }
  }
  return rows;
}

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

void register_explain_skipping(duckdb::ExtensionLoader& loader) {
  const duckdb::LogicalType text = duckdb::LogicalType::VARCHAR;
  const duckdb::LogicalType number = duckdb::LogicalType::BIGINT;
  register_row_function(loader, {.name = "skipstone_explain_skipping",
                                 .arguments = {text},
                                 .columns = {{"table_name", text},
                                             {"level", text},
                                             {"total", number},
                                             {"kept", number},
                                             {"total_rows", number},
                                             {"kept_rows", number},
                                             {"total_bytes", number},
                                             {"kept_bytes", number},
                                             {"note", text}},
                                 .run = explain_skipping});
}

}  // namespace skipstone::sql
