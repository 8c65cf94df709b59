#include "ingest/load/procedures.h"

#include "advisor/layout_choice.h"
#include "base/text.h"
#include "ingest/adopt/adopt.h"
#include "ingest/fetch/fetch.h"
#include "sql/context.h"
#include "sql/convert/text.h"
#include "sql/convert/types.h"
#include "sql/functions/row_function.h"
#include "sql/functions/statistics.h"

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

ingest::TypeOverrides parse_types(duckdb::ClientContext& context,
                                  const std::map<std::string, std::string>& named) {
  ingest::TypeOverrides types;
  for (const auto& [column, text] : named) types[to_lower(column)] = parse_type(context, text, column);
  return types;
}

std::vector<std::string> list_of(const Arguments& arguments, const std::string& name) {
  std::vector<std::string> items;
  if (const auto list = arguments.find(name)) {
    for (const duckdb::Value& item : duckdb::ListValue::GetChildren(*list)) items.push_back(item.ToString());
  }
  return items;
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
      .properties = pairs_of(arguments, "properties"),
      .time_zone = time_zone_of(context)};
  const ingest::AdoptReport report = adopt_files(
      catalog_of(context), resolve_name(context, arguments.text(0)), request, resources_of(context));
  tell(context, report.notes);
  if (report.created) tell_columns(context, *report.table);
  return {{report.added_files, report.added_rows, report.known_files, snapshot_of(*report.table)}};
}

ingest::FetchRequest fetch_request(duckdb::ClientContext& context, const Arguments& arguments) {
  const auto text = [&](const std::string& name) { return arguments.get<std::string>(name, ""); };
  ingest::FetchRequest request{.source = text("source"),
                               .source_table = text("source_table"),
                               .columns = list_of(arguments, "columns"),
                               .filter = text("filter"),
                               .types = parse_types(context, pairs_of(arguments, "types")),
                               .add_columns = arguments.get("add_columns", false),
                               .cursor = list_of(arguments, "cursor"),
                               .start_after = list_of(arguments, "start_after"),
                               .keys = list_of(arguments, "keys"),
                               .lookback = text("lookback"),
                               .delete_missing = arguments.get("delete_missing", false),
                               .replace = arguments.get("replace", false),
                               .source_moved = arguments.get("source_moved", false),
                               .page_by = text("page_by"),
                               .partitioning = ingest::parse_partitioning(text("partition_by")),
                               .properties = pairs_of(arguments, "properties")};
  if (const auto rows = arguments.find("page_rows")) request.page_rows = rows->GetValue<int64_t>();
  request.connections = arguments.get("connections", request.connections);
  return request;
}

NamedTypes fetch_columns(duckdb::ClientContext& /*context*/, const Arguments& arguments) {
  const LogicalType count = LogicalType::BIGINT;
  if (arguments.get("dry_run", false)) return {{"page", count}, {"query", LogicalType::VARCHAR}};
  return {{"fetched_rows", count}, {"inserted_rows", count}, {"updated_rows", count},
          {"deleted_rows", count}, {"pages", count},         {"watermark", LogicalType::VARCHAR},
          {"snapshot_id", count}};
}

std::vector<Row> fetch_table(duckdb::ClientContext& context, const Arguments& arguments) {
  const bool is_dry_run = arguments.get("dry_run", false);
  if (!is_dry_run) {
    require_writable(context);
    require_no_transaction(context, "fetch_table");
  }
  const Resources resources = resources_of(context);
  const ingest::FetchReport report =
      ingest::fetch_table(catalog_of(context), resolve_name(context, arguments.text(0)),
                          fetch_request(context, arguments), resources, is_dry_run);
  if (report.created) tell_columns(context, *report.table);
  tell(context, report.notes);
  if (is_dry_run) {
    std::vector<Row> pages;
    for (const std::string& query : report.queries)
      pages.push_back({duckdb::Value::BIGINT(std::ssize(pages) + 1), query});
    return pages;
  }
  if (report.committed) {
    if (report.table->boolean_property("skipstone.optimize.after-write", false))
      advisor::optimize(*report.table, {.is_after_write = true}, resources);
    refresh_statistics(context, report.table);
  }
  return {{report.fetched_rows, report.rows.inserted, report.rows.updated, report.rows.deleted,
           duckdb::Value::BIGINT(std::ssize(report.queries)),
           report.watermark.empty() ? duckdb::Value() : duckdb::Value(report.watermark),
           snapshot_of(*report.table)}};
}

}  // namespace

void register_ingest_functions(duckdb::ExtensionLoader& loader) {
  const LogicalType text = LogicalType::VARCHAR;
  const LogicalType count = LogicalType::BIGINT;
  const LogicalType flag = LogicalType::BOOLEAN;
  const LogicalType pairs = LogicalType::MAP(text, text);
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
  const LogicalType list = LogicalType::LIST(text);
  register_row_function(loader, {.name = "fetch_table",
                                 .arguments = {text},
                                 .named_arguments = {{"source", text},
                                                     {"source_table", text},
                                                     {"columns", list},
                                                     {"filter", text},
                                                     {"types", pairs},
                                                     {"add_columns", flag},
                                                     {"cursor", list},
                                                     {"start_after", list},
                                                     {"keys", list},
                                                     {"lookback", text},
                                                     {"delete_missing", flag},
                                                     {"replace", flag},
                                                     {"source_moved", flag},
                                                     {"page_by", text},
                                                     {"page_rows", count},
                                                     {"connections", count},
                                                     {"partition_by", text},
                                                     {"properties", pairs},
                                                     {"dry_run", flag}},
                                 .bind_columns = fetch_columns,
                                 .run = fetch_table});
}

}  // namespace skipstone::sql
