#include "sql/functions/workload/recording.h"

#include <duckdb/main/extension/extension_loader.hpp>

#include "base/text.h"
#include "sql/context.h"
#include "sql/functions/row_function.h"
#include "sql/functions/workload/read_workload.h"
#include "table/table.h"
#include "workload/workload_log.h"

namespace skipstone::sql {
namespace {

using duckdb::ClientContext;
using duckdb::LogicalType;

constexpr const char* kSetting = "skipstone_record_workload";
constexpr const char* kProperty = "skipstone.workload.record";
constexpr const char* kFolder = ".workload";

// It writes what is still pending when the connection closes.
struct ConnectionLog : duckdb::ClientContextState {
  explicit ConnectionLog(ClientContext& context)
      : log(std::filesystem::path(options_of(context).warehouse) / kFolder) {}

  workload::WorkloadLog log;
};

workload::WorkloadLog& log_of(ClientContext& context) {
  return context.registered_state->GetOrCreate<ConnectionLog>("skipstone_workload", context)->log;
}

bool is_recording(ClientContext& context, const table::Table& table) {
  duckdb::Value setting;
  context.TryGetCurrentSetting(kSetting, setting);
  return !setting.IsNull() && setting.GetValue<bool>() && !options_of(context).read_only &&
         !equals_ignoring_case(table.property(kProperty), "false");
}

std::vector<int> recordable_fields(const table::Table& table) {
  return workload::skippable_fields(table.schema(), table.metadata().properties);
}

std::vector<Row> table_workload(ClientContext& context, const Arguments& arguments) {
  const table::TablePtr table = read_table(context, arguments.text(0));
  std::vector<Row> rows;
  const std::optional<duckdb::Value> file = arguments.find("workload");
  workload::Workload queries =
      file ? read_workload(context, file->ToString(), table).queries : recorded_workload(context, *table);
  std::ranges::stable_sort(queries, std::greater(), &workload::Query::weight);
  for (const workload::Query& query : queries) {
    rows.push_back({workload::shape_of(query.filter, table->schema()),
                    query.filter.to_string(table->schema()), std::round(query.weight * 1000) / 1000});
  }
  return rows;
}

std::vector<Row> clear_workload(ClientContext& context, const Arguments& arguments) {
  require_writable(context);
  const table::TablePtr table = read_table(context, arguments.text(0));
  const int64_t filters = std::ssize(recorded_workload(context, *table));
  clear_recorded_workload(context, *table);
  return {{duckdb::Value::BIGINT(filters)}};
}

}  // namespace

std::function<void(const prune::Predicate&)> query_recorder(ClientContext& context, table::TablePtr table) {
  return [&context, table = std::move(table)](const prune::Predicate& filter) {
    if (!is_recording(context, *table)) return;
    log_of(context).record(table->metadata().table_uuid,
                           workload::usable_part(filter, table->schema(), recordable_fields(*table)));
  };
}

workload::Workload recorded_workload(ClientContext& context, const table::Table& table) {
  return workload::usable_part(log_of(context).read(table.metadata().table_uuid), table.schema(),
                               recordable_fields(table));
}

void clear_recorded_workload(ClientContext& context, const table::Table& table) {
  log_of(context).clear(table.metadata().table_uuid);
}

void register_recording(duckdb::ExtensionLoader& loader) {
  duckdb::DBConfig::GetConfig(loader.GetDatabaseInstance())
      .AddExtensionOption(kSetting,
                          "Whether the filters of queries are recorded, for OPTIMIZE ... FOR WORKLOAD",
                          LogicalType::BOOLEAN, duckdb::Value::BOOLEAN(true));
  register_row_function(loader, {.name = "table_workload",
                                 .arguments = {LogicalType::VARCHAR},
                                 .named_arguments = {{"workload", LogicalType::VARCHAR}},
                                 .columns = {{"shape", LogicalType::VARCHAR},
                                             {"filter", LogicalType::VARCHAR},
                                             {"weight", LogicalType::DOUBLE}},
                                 .run = table_workload});
  register_row_function(loader, {.name = "clear_workload",
                                 .arguments = {LogicalType::VARCHAR},
                                 .columns = {{"filters_removed", LogicalType::BIGINT}},
                                 .run = clear_workload});
}

}  // namespace skipstone::sql
