#include "skipstone/ingest.h"

#include "api/call.h"
#include "api/first_row.h"
#include "api/state.h"
#include "dialect/spelling.h"
#include "ingest/load/load.h"
#include "ingest/load/write.h"

namespace skipstone {
namespace {

api::Call& add_destination(api::Call& call, const Destination& into) {
  return call.add("partition_by", into.partition_by)
      .add("properties", into.properties)
      .add("types", into.types)
      .add("add_columns", into.add_columns);
}

std::optional<ingest::FileFormat> format_of(LoadRequest::Format format) {
  using enum LoadRequest::Format;
  if (format == kDetect) return std::nullopt;
  if (format == kParquet) return ingest::FileFormat::kParquet;
  return format == kJson ? ingest::FileFormat::kJson : ingest::FileFormat::kCsv;
}

ingest::DateOrder date_order_of(LoadRequest::DateOrder order) {
  using enum LoadRequest::DateOrder;
  if (order == kDetect) return ingest::DateOrder::kUnknown;
  return order == kDayFirst ? ingest::DateOrder::kDayFirst : ingest::DateOrder::kMonthFirst;
}

ingest::LoadRequest to_ingest(const LoadRequest& request) {
  return {.table = dialect::sql_name(request.into.table),
          .paths = request.paths,
          .format = format_of(request.format),
          .partition_by = request.into.partition_by,
          .properties = request.into.properties,
          .types = request.into.types,
          .add_columns = request.into.add_columns,
          .commit_id = request.commit_id,
          .reader_options = request.reader_options,
          .null_texts = request.null_texts,
          .date_order = date_order_of(request.date_order),
          .skip_footer = request.skip_footer};
}

}  // namespace

LoadReport Connection::load(const LoadRequest& request) {
  return ingest::load(*state_->session, to_ingest(request));
}

void Connection::follow_input(const LoadRequest& request, std::chrono::milliseconds interval,
                              const std::function<void(const LoadReport&)>& committed) {
  ingest::load_stream(*state_->session, to_ingest(request), interval, committed);
}

int64_t Connection::write(const WriteRequest& request, ArrowArrayStream& rows) {
  return ingest::write_stream(*state_->session,
                              {dialect::sql_name(request.table), request.mode, request.partition_by}, rows);
}

AddFilesReport Connection::add_files(const AddFilesRequest& request) {
  api::Call call("add_files", {dialect::sql_name(request.into.table), request.path});
  const Result rows = run(add_destination(call, request.into).sql());
  const api::FirstRow row(rows);
  return {row.count("added_files"), row.count("added_rows"), row.count("known_files"), rows};
}

FetchReport Connection::fetch(const FetchRequest& request) {
  api::Call call("fetch_table", {dialect::sql_name(request.into.table)});
  add_destination(call, request.into)
      .add_parameter("source")  // an error may quote the statement, but never a parameter
      .add("source_table", request.source_table)
      .add("columns", request.columns)
      .add("filter", request.where)
      .add("cursor", request.cursor)
      .add("start_after", request.start_after)
      .add("keys", request.keys)
      .add("lookback", request.lookback)
      .add("append_only", request.append_only)
      .add("delete_missing", request.delete_missing)
      .add("replace", request.replace)
      .add("source_moved", request.source_moved)
      .add("page_by", request.page_by)
      .add("page_rows", request.page_rows)
      .add("connections", request.connections)
      .add("dry_run", request.dry_run);
  const Result rows = run(call.sql(), {request.source});
  if (request.dry_run) return {.rows = rows};
  const api::FirstRow row(rows);
  return {.fetched_rows = row.count("fetched_rows"),
          .inserted_rows = row.count("inserted_rows"),
          .updated_rows = row.count("updated_rows"),
          .deleted_rows = row.count("deleted_rows"),
          .watermark = row.text("watermark"),
          .rows = rows};
}

}  // namespace skipstone
