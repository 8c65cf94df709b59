#include "sql/load/procedures.h"

#include "ingest/adopt.h"
#include "sql/context.h"
#include "sql/load/named_types.h"
#include "sql/load/text_columns.h"
#include "sql/row_function.h"
#include "sql/types.h"

namespace skipstone::sql {
namespace {

using duckdb::LogicalType;

std::map<std::string, std::string> pairs_of(const Arguments& arguments, const std::string& name) {
  std::map<std::string, std::string> pairs;
  if (const auto map = arguments.find(name)) {
    for (const duckdb::Value& entry : duckdb::MapValue::GetChildren(*map)) {
      const auto& parts = duckdb::StructValue::GetChildren(entry);
      pairs[parts[0].ToString()] = parts[1].ToString();
    }
  }
  return pairs;
}

void tell(duckdb::ClientContext& context, const std::vector<std::string>& notes) {
  if (const auto& on_notice = options_of(context).on_notice) std::ranges::for_each(notes, on_notice);
}

duckdb::Value snapshot_of(const table::Table& table) {
  const std::optional<int64_t> id = table.metadata().current_snapshot_id;
  return id ? duckdb::Value::BIGINT(*id) : duckdb::Value();
}

void tell_columns(duckdb::ClientContext& context, const table::Table& table) {
  std::vector<std::string> columns;
  for (const iceberg::Field& field : table.schema().fields)
    columns.push_back(field.name + " " + to_duckdb(field.type).ToString());
  tell(context, {fmt::format("Created {} ({}).", display_name(table.name()), fmt::join(columns, ", "))});
}

std::vector<Row> add_files(duckdb::ClientContext& context, const Arguments& arguments) {
  require_writable(context);
  require_no_transaction(context, "add_files");
  const ingest::AdoptRequest request{
      .path = arguments.text(1),
      .types = parse_types(context, pairs_of(arguments, "types")),
      .add_columns = arguments.get("add_columns", false),
      .partitioning = ingest::parse_partitioning(arguments.get<std::string>("partition_by", "")),
      .properties = pairs_of(arguments, "properties")};
  const ingest::AdoptReport report = adopt_files(
      catalog_of(context), resolve_name(context, arguments.text(0)), request, resources_of(context));
  tell(context, report.notes);
  if (report.created) tell_columns(context, *report.table);
  return {{report.added_files, report.added_rows, report.known_files, snapshot_of(*report.table)}};
}

}  // namespace

void register_ingest_functions(duckdb::ExtensionLoader& loader) {
  const LogicalType text = LogicalType::VARCHAR;
  const LogicalType count = LogicalType::BIGINT;
  const LogicalType flag = LogicalType::BOOLEAN;
  const LogicalType pairs = LogicalType::MAP(text, text);
  register_cell_reader(loader);
  register_row_function(loader, {.name = "add_files",
                                 .arguments = {text, text},
                                 .named_arguments = {{"types", pairs},
                                                     {"add_columns", flag},
                                                     {"partition_by", text},
                                                     {"properties", pairs}},
                                 .columns = {{"added_files", count},
                                             {"added_rows", count},
                                             {"known_files", count},
                                             {"snapshot_id", count}},
                                 .run = add_files});
}

}  // namespace skipstone::sql
