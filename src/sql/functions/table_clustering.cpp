#include "sql/functions/table_clustering.h"

#include "advisor/clustering.h"
#include "sql/context.h"
#include "sql/functions/row_function.h"

namespace skipstone::sql {
namespace {

using duckdb::LogicalType;

std::vector<Row> table_clustering(duckdb::ClientContext& context, const Arguments& arguments) {
  const auto table = read_table(context, arguments.text(0));
  const advisor::Survey survey = advisor::survey_table(*table, resources_of(context));
  std::vector<Row> rows;
  for (const iceberg::Field* field : table->schema().scalar_fields()) {
    Row& row = rows.emplace_back(Row{table->schema().name_of(field->id)});
    for (const advisor::TableBlocks* blocks : {&survey.files, &survey.row_groups}) {
      const std::optional<double> depth = advisor::overlap_depth(*blocks->stats.column(field->id));
      row.push_back(duckdb::Value::BIGINT(std::ssize(blocks->rows)));
      row.push_back(depth ? duckdb::Value::DOUBLE(std::round(*depth * 100) / 100) : duckdb::Value());
    }
  }
  return rows;
}

}  // namespace

void register_table_clustering(duckdb::ExtensionLoader& loader) {
  register_row_function(loader, {.name = "table_clustering",
                                 .arguments = {LogicalType::VARCHAR},
                                 .columns = {{"column_name", LogicalType::VARCHAR},
                                             {"files", LogicalType::BIGINT},
                                             {"file_depth", LogicalType::DOUBLE},
                                             {"row_groups", LogicalType::BIGINT},
                                             {"row_group_depth", LogicalType::DOUBLE}},
                                 .run = table_clustering});
}

}  // namespace skipstone::sql
