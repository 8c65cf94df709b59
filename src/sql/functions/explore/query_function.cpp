#include "sql/functions/explore/query_function.h"

#include <arrow/compute/api_vector.h>
#include <arrow/util/string.h>

#include <duckdb/parser/tableref/subqueryref.hpp>

#include "base/text.h"
#include "scan/batch_reader.h"
#include "sql/context.h"
#include "sql/convert/arrow_bridge.h"
#include "sql/convert/types.h"

namespace skipstone::sql {

TableQuery::TableQuery(duckdb::ClientContext& context, const duckdb::TableFunctionBindInput& input)
    : context_(context), input_(input) {
  for (size_t i = 0; i < input.inputs.size(); ++i) {
    if (input.inputs[i].IsNull())
      fail(ErrorKind::kInvalidInput, "Argument {} of {} cannot be NULL", i + 1,
           input.table_function.GetName().GetIdentifierName());
  }
  table_ = read_table(context, input.inputs[0].ToString());
}

std::string TableQuery::table_sql() const {
  return fmt::format("{}.{}.{}", kDatabaseName, quote_identifier(table_->name().space),
                     quote_identifier(table_->name().table));
}

std::optional<duckdb::Value> TableQuery::option(const std::string& name) const {
  const auto named = input_.named_parameters.find(duckdb::Identifier(name));
  if (named != input_.named_parameters.end() && !named->second.IsNull()) return named->second;
  return std::nullopt;
}

std::string TableQuery::text_of(const duckdb::Value& value) const {
  return duckdb::StringValue::Get(value.CastAs(context_, duckdb::LogicalType::VARCHAR));
}

const iceberg::Field& TableQuery::column(const duckdb::Value& name) const {
  const std::string wanted = name.ToString();
  for (const iceberg::Field& field : schema().fields) {
    if (!name.IsNull() && equals_ignoring_case(field.name, wanted)) return field;
  }
  fail(ErrorKind::kInvalidInput, "The table {} has no column {}{}", display_name(table_->name()), wanted,
       duckdb::StringUtil::CandidatesErrorMessage(column_names(schema()), wanted, "Did you mean"));
}

std::map<Value, int64_t> TableQuery::count_values(const iceberg::Field& column, size_t most) const {
  const Resources resources = resources_of(context_);
  const table::ScanPlan plan = table_->plan({}, {.threads = resources.threads});
  const scan::Source source = scan::source_of(*table_);
  std::mutex mutex;
  std::map<Value, int64_t> counts;
  const auto add = [&](const std::shared_ptr<arrow::RecordBatch>& batch) {
    resources.progress->throw_if_cancelled();
    const auto counted = check(arrow::compute::ValueCounts(batch->column(0)));
    duckdb::Vector values(to_duckdb(column.type), counted->length());
    to_vector(*counted->field(0), 0, counted->length(), values);
    const auto& rows = static_cast<const arrow::Int64Array&>(*counted->field(1));
    const std::scoped_lock lock(mutex);
    for (int64_t i = 0; i < rows.length(); ++i) {
      counts[from_duckdb(values.GetValue(i), column.type)] += rows.Value(i);
      if (counts.size() > most) {
        fail(ErrorKind::kInvalidInput, "The column {} has over {} distinct values, which is the limit of {}",
             column.name, most, input_.table_function.GetName().GetIdentifierName());
      }
    }
  };
  parallel_for(resources.workers(), plan.tasks.size(), [&](size_t i) {
    scan::BatchReader(source, plan.tasks[i]).read({.projection = {.fields = {column}}}, add);
  });
  return counts;
}

std::string text_sql(const std::string& text) {
  const bool is_plain = std::ranges::all_of(text, [](char c) { return c >= ' ' && c <= '~'; });
  return is_plain ? quote_string(text)
                  : fmt::format("system.main.decode(system.main.from_hex('{}'))", arrow::HexEncode(text));
}

duckdb::unique_ptr<duckdb::TableRef> subquery_of(duckdb::ClientContext& context, const std::string& query) {
  duckdb::Parser parser(context);
  parser.ParseQuery(query);
  return duckdb::make_uniq<duckdb::SubqueryRef>(
      duckdb::unique_ptr_cast<duckdb::SQLStatement, duckdb::SelectStatement>(
          std::move(parser.statements.at(0))));
}

}  // namespace skipstone::sql
