#include <fmt/ranges.h>

#include <duckdb/common/sql_identifier.hpp>

#include "base/text.h"
#include "iceberg/metadata/name_mapping.h"
#include "layout/layout.h"
#include "sql/context.h"
#include "sql/convert/types.h"
#include "sql/functions/statements/handlers.h"
#include "table/table.h"

namespace skipstone::sql {
namespace {

std::string spelled(const std::string& name) { return duckdb::SQLIdentifier::ToString(name); }

std::string column_definition(const iceberg::Field& field) {
  std::string text = fmt::format("{} {}", spelled(field.name), to_duckdb(field.type).ToString());
  if (field.required) text += " NOT NULL";
  if (!field.write_default.is_null())
    text += " DEFAULT " + to_duckdb(field.write_default, field.type).ToSQLString();
  return text;
}

std::string term(const iceberg::Schema& schema, int source_id, const iceberg::Transform& transform) {
  std::string column;
  for (const iceberg::Field* field : schema.path_to(source_id)) {
    column += (column.empty() ? "" : ".") + spelled(field->name);
  }
  if (transform.kind == iceberg::TransformKind::kIdentity) return column;
  const std::string name = transform.to_string().substr(0, transform.to_string().find('['));
  return transform.parameter > 0 ? fmt::format("{}({}, {})", name, transform.parameter, column)
                                 : fmt::format("{}({})", name, column);
}

std::string clause(std::string_view keywords, const std::vector<std::string>& items) {
  return items.empty() ? "" : fmt::format("\n{} ({})", keywords, fmt::join(items, ", "));
}

}  // namespace

std::string show_create_table(duckdb::ClientContext& context, const dialect::ShowCreateTable& statement) {
  const table::TablePtr table = read_table(context, statement.table.quoted());
  const iceberg::TableMetadata& metadata = table->metadata();
  const iceberg::Schema& schema = table->schema();

  std::vector<std::string> columns(schema.fields.size());
  std::ranges::transform(schema.fields, columns.begin(), column_definition);
  std::vector<std::string> partitioning;
  for (const iceberg::PartitionField& field : metadata.spec().fields) {
    if (field.transform.kind == iceberg::TransformKind::kVoid) continue;
    partitioning.push_back(term(schema, field.source_id, field.transform));
  }
  std::vector<std::string> order;
  for (const iceberg::SortField& field : metadata.sort_order().fields) {
    order.push_back(term(schema, field.source_id, field.transform) + (field.descending ? " DESC" : "") +
                    (field.nulls_first ? " NULLS FIRST" : ""));
  }
  std::vector<std::string> properties = {fmt::format("'format-version' = '{}'", metadata.format_version)};
  for (const auto& [key, value] : metadata.properties) {
    // These two name columns by field id, which a new table would give out differently.
    if (key == layout::kLayoutProperty || key == iceberg::kNameMappingProperty) continue;
    properties.push_back(fmt::format("{} = {}", quote_string(key), quote_string(value)));
  }

  const table::TableName& name = table->name();
  return fmt::format("CREATE TABLE {}{} (\n  {}\n){}{}{};",
                     name.space == catalog::kDefaultNamespace ? "" : spelled(name.space) + ".",
                     spelled(name.table), fmt::join(columns, ",\n  "), clause("PARTITIONED BY", partitioning),
                     clause("SORTED BY", order), clause("WITH", properties));
}

}  // namespace skipstone::sql
