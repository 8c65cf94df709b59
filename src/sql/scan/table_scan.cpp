#include "sql/scan/table_scan.h"

#include <duckdb/optimizer/optimizer_extension.hpp>
#include <duckdb/storage/statistics/node_statistics.hpp>

#include "sql/convert/errors.h"
#include "sql/optimizer/estimates.h"
#include "sql/optimizer/explain.h"
#include "sql/optimizer/optimizer.h"
#include "sql/scan/execution.h"

namespace skipstone::sql {
namespace {

using duckdb::ClientContext;
using duckdb::FunctionData;

duckdb::InsertionOrderPreservingMap<std::string> describe(const ScanBinding& binding) {
  duckdb::InsertionOrderPreservingMap<std::string> lines;
  lines["Table"] = binding.target.name;
  std::vector<std::string> filters;
  if (binding.exact.kind != prune::Predicate::Kind::kTrue)
    filters.push_back(binding.exact.to_string(*binding.target.schema));
  for (const EngineFilter& filter : binding.engine_filters) filters.push_back(filter.expression->ToString());
  if (!filters.empty()) lines["Filters"] = fmt::format("{}", fmt::join(filters, "\n"));
  if (binding.stage) {
    lines["Re-planned"] = fmt::format("ran first, and gave {} rows for an estimated {}",
                                      binding.stage->joining_rows, binding.stage->estimated_rows);
  }
  std::set<std::string> keys;
  for (const auto& [field_id, values, table] : binding.staged_keys)
    keys.insert(fmt::format("{} from {}", binding.target.schema->name_of(field_id), table));
  if (!keys.empty()) lines["Exact Keys"] = fmt::format("{}", fmt::join(keys, "\n"));
  if (binding.top) lines["Ranked By"] = binding.target.schema->name_of(binding.top->ranking.field_id);
  if (!binding.needs.empty()) lines["Answers"] = "from statistics where exact";
  return lines;
}

void add_planning(duckdb::TableFunction& function) {
  function.projection_pushdown = true;
  function.pushdown_complex_filter = [](ClientContext& context, duckdb::LogicalGet& get, FunctionData* data,
                                        duckdb::vector<duckdb::unique_ptr<duckdb::Expression>>& filters) {
    guarded([&] { data->Cast<ScanBinding>().push_filters(context, get, filters); });
  };
  function.cardinality = [](ClientContext& context, const FunctionData* data) {
    return guarded([&] { return count_rows(context, data->Cast<ScanBinding>()); });
  };
  function.statistics = [](ClientContext& context, const FunctionData* data, duckdb::column_t column) {
    return guarded([&] { return describe_column(context, data->Cast<ScanBinding>(), column); });
  };
  function.get_table_entry = [](duckdb::optional_ptr<const FunctionData> data) {
    return data->Cast<ScanBinding>().target.entry;
  };
  function.get_virtual_columns = [](ClientContext&, duckdb::optional_ptr<FunctionData>) {
    return scan_virtual_columns();
  };
  function.to_string = [](duckdb::TableFunctionToStringInput& input) {
    return describe(input.bind_data->Cast<ScanBinding>());
  };
  function.serialize = serialize_binding;
  function.deserialize = deserialize_binding;
}

void add_execution(duckdb::TableFunction& function) {
  function.init_global = [](ClientContext& context, duckdb::TableFunctionInitInput& input) {
    return guarded([&]() -> duckdb::unique_ptr<duckdb::GlobalTableFunctionState> {
      return duckdb::make_uniq<SharedScan>(context, input.bind_data->Cast<ScanBinding>(), input);
    });
  };
  function.init_local = [](duckdb::ExecutionContext& context, duckdb::TableFunctionInitInput& input,
                           duckdb::GlobalTableFunctionState* shared) {
    return guarded([&]() -> duckdb::unique_ptr<duckdb::LocalTableFunctionState> {
      return duckdb::make_uniq<ThreadScan>(context.client, shared->Cast<SharedScan>(), input.column_indexes);
    });
  };
  function.function = [](ClientContext&, duckdb::TableFunctionInput& input, duckdb::DataChunk& out) {
    guarded([&] { input.local_state->Cast<ThreadScan>().fill(out); });
  };
  function.get_partition_data = [](ClientContext&, duckdb::TableFunctionGetPartitionInput& input) {
    return duckdb::OperatorPartitionData(input.local_state->Cast<ThreadScan>().morsel_number());
  };
  function.table_scan_progress = [](ClientContext&, const FunctionData*,
                                    const duckdb::GlobalTableFunctionState* shared) {
    return 100 * shared->Cast<SharedScan>().progress();
  };
  function.get_metrics = [](duckdb::TableFunctionGetMetricsInput& input) {
    input.global_state->Cast<SharedScan>().report_work(input.operator_metrics);
  };
}

}  // namespace

duckdb::TableFunction table_scan_function() {
  duckdb::TableFunction function;
  function.SetName("skipstone_scan");
  add_planning(function);
  add_execution(function);
  return function;
}

duckdb::virtual_column_map_t scan_virtual_columns() {
  using duckdb::LogicalType;
  using duckdb::TableColumn;
  return {{kFileColumn, TableColumn("_file", LogicalType::VARCHAR)},
          {kPositionColumn, TableColumn("_pos", LogicalType::BIGINT)},
          {kRowIdColumn, TableColumn("_row_id", LogicalType::BIGINT)},
          {kLastUpdatedColumn, TableColumn("_last_updated_sequence_number", LogicalType::BIGINT)},
          {duckdb::COLUMN_IDENTIFIER_ROW_ID, TableColumn("rowid", LogicalType::ROW_TYPE)},
          {duckdb::COLUMN_IDENTIFIER_EMPTY, TableColumn("", LogicalType::BOOLEAN)}};
}

void register_scan(duckdb::ExtensionLoader& loader) {
  // DuckDB finds the function by its name when it copies a plan.
  duckdb::TableFunction function = table_scan_function();
  function.bind = [](ClientContext&, duckdb::TableFunctionBindInput&, duckdb::vector<duckdb::LogicalType>&,
                     duckdb::vector<duckdb::Identifier>&) -> duckdb::unique_ptr<FunctionData> {
    throw duckdb::BinderException(
        "skipstone_scan cannot be called. Name a table, or use iceberg_scan('path').");
  };
  loader.RegisterFunction(function);
  register_explain_skipping(loader);

  duckdb::DBConfig& config = duckdb::DBConfig::GetConfig(loader.GetDatabaseInstance());
  config.AddExtensionOption(kSkippingSetting, "Use statistics to leave out files, row groups and pages",
                            duckdb::LogicalType::BOOLEAN, duckdb::Value::BOOLEAN(true));
  config.AddExtensionOption(kFilterFirstSetting,
                            "Decode other columns only for the rows that pass the filter",
                            duckdb::LogicalType::BOOLEAN, duckdb::Value::BOOLEAN(true));
  config.AddExtensionOption(kStatisticsSetting, "Plan with the statistics that ANALYZE gathers",
                            duckdb::LogicalType::BOOLEAN, duckdb::Value::BOOLEAN(true));
  config.AddExtensionOption(kAdaptiveSetting,
                            "Run the filters of small tables first, and plan joins by their outcome",
                            duckdb::LogicalType::BOOLEAN, duckdb::Value::BOOLEAN(true));
  // A join with no more keys than this hands over the keys themselves, which skip more than their range.
  config.SetOptionByName("dynamic_or_filter_threshold", duckdb::Value::UBIGINT(1024));
  duckdb::OptimizerExtension hooks;
  hooks.pre_optimize_function = [](duckdb::OptimizerExtensionInput& input,
                                   duckdb::unique_ptr<duckdb::LogicalOperator>& plan) {
    guarded([&] { prepare_scans(input.context, *plan); });
  };
  hooks.optimize_function = [](duckdb::OptimizerExtensionInput& input,
                               duckdb::unique_ptr<duckdb::LogicalOperator>& plan) {
    forget_serialized_bindings();
    guarded([&] { finish_scans(input.optimizer, *plan); });
    show_estimates(input.optimizer, plan);
  };
  duckdb::OptimizerExtension::Register(config, std::move(hooks));
}

}  // namespace skipstone::sql
