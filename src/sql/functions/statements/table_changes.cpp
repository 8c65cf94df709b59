#include <duckdb/main/extension/extension_loader.hpp>

#include "scan/changes/change_reader.h"
#include "scan/live_rows.h"
#include "sql/context.h"
#include "sql/convert/arrow_bridge.h"
#include "sql/convert/errors.h"
#include "sql/convert/types.h"
#include "sql/functions/statements/handlers.h"

namespace skipstone::sql {
namespace {

using duckdb::LogicalType;

struct Call : duckdb::TableFunctionData {
  table::TablePtr table;
  std::vector<const iceberg::Snapshot*> snapshots;
  const iceberg::Schema* schema = nullptr;

  duckdb::unique_ptr<duckdb::FunctionData> Copy() const override { return duckdb::make_uniq<Call>(*this); }
  bool SupportStatementCache() const override { return false; }
};

struct Cursor : duckdb::GlobalTableFunctionState {
  std::optional<scan::ChangeReader> reader;
  duckdb::vector<duckdb::column_t> columns;
  std::optional<scan::ChangedRows> current;
  int64_t next_row = 0;
};

std::optional<int64_t> snapshot_argument(const duckdb::vector<duckdb::Value>& arguments, size_t position) {
  if (position >= arguments.size() || arguments[position].IsNull()) return std::nullopt;
  return arguments[position].GetValue<int64_t>();
}

duckdb::unique_ptr<duckdb::FunctionData> bind(duckdb::ClientContext& context,
                                              duckdb::TableFunctionBindInput& input,
                                              duckdb::vector<LogicalType>& types,
                                              duckdb::vector<duckdb::Identifier>& names) {
  return guarded([&] {
    auto call = duckdb::make_uniq<Call>();
    call->table = read_table(context, input.inputs[0].ToString());
    const table::Table& table = *call->table;
    const std::optional<int64_t> from_id = snapshot_argument(input.inputs, 1);
    const std::optional<int64_t> to_id = snapshot_argument(input.inputs, 2);
    const iceberg::Snapshot* to = to_id ? &table.snapshot(*to_id) : table.current_snapshot();
    if (to != nullptr) {
      call->snapshots = scan::snapshots_between(table, from_id, *to);
    } else if (from_id) {
      fail(ErrorKind::kNotFound, "The table {} has no snapshot now", display_name(table.name()));
    }
    call->schema = to_id ? &table.metadata().schema_of(*to) : &table.schema();

    types = column_types(*call->schema);
    for (const iceberg::Field& field : call->schema->fields) names.emplace_back(field.name);
    types.insert(types.end(), {LogicalType::VARCHAR, LogicalType::INTEGER, LogicalType::BIGINT});
    names.insert(names.end(), {"_change_type", "_change_ordinal", "_commit_snapshot_id"});
    return call;
  });
}

duckdb::unique_ptr<duckdb::GlobalTableFunctionState> start(duckdb::ClientContext& context,
                                                           duckdb::TableFunctionInitInput& input) {
  const auto& call = input.bind_data->Cast<Call>();
  auto cursor = duckdb::make_uniq<Cursor>();
  cursor->columns = input.column_ids;
  iceberg::Schema projection;
  for (const duckdb::column_t column : cursor->columns) {
    if (column < call.schema->fields.size()) projection.fields.push_back(call.schema->fields[column]);
  }
  if (projection.fields.empty()) projection.fields.push_back(scan::position_field());
  guarded([&] {
    cursor->reader.emplace(call.table, call.snapshots, *call.schema, std::move(projection),
                           resources_of(context));
  });
  return cursor;
}

void produce(duckdb::ClientContext& /*context*/, duckdb::TableFunctionInput& input,
             duckdb::DataChunk& chunk) {
  auto& cursor = input.global_state->Cast<Cursor>();
  if (!cursor.current || cursor.next_row == cursor.current->rows->num_rows()) {
    cursor.current = guarded([&] { return cursor.reader->next(); });
    cursor.next_row = 0;
    if (!cursor.current) return;
  }
  const scan::ChangedRows& changed = *cursor.current;
  const int64_t count = std::min<int64_t>(STANDARD_VECTOR_SIZE, changed.rows->num_rows() - cursor.next_row);
  const size_t fields = input.bind_data->Cast<Call>().schema->fields.size();
  const std::array<duckdb::Value, 3> labels = {duckdb::Value(changed.added ? "INSERT" : "DELETE"),
                                               duckdb::Value::INTEGER(changed.ordinal),
                                               duckdb::Value::BIGINT(changed.snapshot_id)};
  int arrays_used = 0;
  for (size_t i = 0; i < cursor.columns.size(); ++i) {
    if (cursor.columns[i] < fields) {
      to_vector(*changed.rows->column(arrays_used++), cursor.next_row, count, chunk.data[i]);
    } else {
      chunk.data[i].Reference(labels.at(cursor.columns[i] - fields), duckdb::count_t(count));
    }
  }
  chunk.SetChildCardinality(count);
  cursor.next_row += count;
}

}  // namespace

void register_table_changes(duckdb::ExtensionLoader& loader) {
  duckdb::TableFunctionSet overloads("table_changes");
  duckdb::TableFunction function({LogicalType::VARCHAR}, produce, bind, start);
  function.projection_pushdown = true;
  for (int snapshots = 1; snapshots <= 2; ++snapshots) {
    function.GetSignature().AddParameter(LogicalType::BIGINT);
    overloads.AddFunction(function);
  }
  loader.RegisterFunction(std::move(overloads));
}

}  // namespace skipstone::sql
