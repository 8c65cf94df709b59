#include "sql/functions/statements/statements.h"

#include <duckdb/parser/parser.hpp>

#include "base/text.h"
#include "sql/catalog/target.h"
#include "sql/context.h"
#include "sql/convert/errors.h"
#include "sql/convert/types.h"
#include "sql/dml/plan.h"
#include "sql/functions/statements/handlers.h"
#include "sql/functions/statistics.h"
#include "table/transaction.h"

namespace skipstone::sql {
namespace {

// The table function that runs those of our statements that have no counterpart in DuckDB, given their text.
constexpr std::string_view kRunner = "skipstone_statement";

duckdb::unique_ptr<duckdb::SQLStatement> parse_native(duckdb::ClientContext& context,
                                                      const std::string& text) {
  duckdb::Parser parser(context);
  parser.ParseQuery(text);
  if (parser.statements.size() != 1) fail(ErrorKind::kInvalidInput, "Expected one statement: {}", text);
  return std::move(parser.statements.front());
}

void alter_nested_field(duckdb::ClientContext& context, const dialect::AlterNestedField& statement,
                        std::string_view text) {
  table::SchemaChange change = table::SetRequired{statement.field.parts, false};
  if (statement.change == dialect::AlterNestedField::Change::kType) {
    pointing_at(text, statement.type.offset, [&] {
      int last_field_id = 0;
      const duckdb::LogicalType type = duckdb::TransformStringToLogicalType(statement.type.text, context);
      change = table::WidenColumn{statement.field.parts,
                                  to_iceberg(type, statement.field.dotted(), last_field_id)};
    });
  }
  write_table(context, resolve_name(context, statement.table.quoted())).change_schema(std::move(change));
}

NamedTypes columns_of(duckdb::ClientContext& /*context*/, const Arguments& arguments) {
  if (const std::optional<dialect::Statement> statement = dialect::parse(arguments.text(0))) {
    if (std::holds_alternative<dialect::Optimize>(*statement)) return optimize_columns();
    if (std::holds_alternative<dialect::Analyze>(*statement)) return analyze_columns();
    if (std::holds_alternative<dialect::ShowPartitions>(*statement)) return show_partitions_columns();
    if (std::holds_alternative<dialect::DropPartition>(*statement)) return drop_partition_columns();
    if (std::holds_alternative<dialect::ShowCreateTable>(*statement)) {
      return {{"create_statement", duckdb::LogicalType::VARCHAR}};
    }
    if (std::holds_alternative<dialect::AlterNestedField>(*statement)) {
      return {{"Success", duckdb::LogicalType::BOOLEAN}};
    }
  }
  fail(ErrorKind::kInvalidInput, "{} is internal: run the statement itself", kRunner);
}

std::vector<Row> run(duckdb::ClientContext& context, const Arguments& arguments) {
  const std::string text = arguments.text(0);
  const dialect::Statement statement = *dialect::parse(text);
  if (const auto* own = std::get_if<dialect::Optimize>(&statement)) return {optimize(context, *own, text)};
  if (const auto* own = std::get_if<dialect::Analyze>(&statement))
    return {analyze_table(context, own->table.quoted())};
  if (const auto* own = std::get_if<dialect::ShowPartitions>(&statement))
    return show_partitions(context, *own, text);
  if (const auto* own = std::get_if<dialect::DropPartition>(&statement))
    return {drop_partition(context, *own, text)};
  if (const auto* own = std::get_if<dialect::ShowCreateTable>(&statement)) {
    return {{duckdb::Value(show_create_table(context, *own))}};
  }
  alter_nested_field(context, std::get<dialect::AlterNestedField>(statement), text);
  return {};
}

}  // namespace

void pointing_at(std::string_view text, size_t offset, const std::function<void()>& work) {
  try {
    work();
  } catch (const Error& error) {
    throw Error(error.kind(), dialect::point_at(text, offset, error.what()));
  } catch (const duckdb::Exception& exception) {
    const duckdb::ErrorData error(exception);
    // A parser's own pointer is into the query that it wrapped around the piece.
    const std::string problem = error.RawMessage().substr(0, error.RawMessage().find("\n\nLINE "));
    throw Error(to_error(error).kind(), dialect::point_at(text, offset, problem));
  }
}

std::optional<TranslatedStatement> translate_statement(duckdb::ClientContext& context,
                                                       std::string_view text) {
  const std::optional<dialect::Statement> statement = dialect::parse(text);
  if (!statement) return std::nullopt;

  TranslatedStatement result;
  std::string native;
  if (const auto* insert = std::get_if<dialect::InsertOverwrite>(&*statement)) {
    native = insert->native;
    result.extras.overwrite = insert->partitions ? Overwrite::kPartitions : Overwrite::kTable;
  } else if (const auto* add = std::get_if<dialect::AddRequiredColumn>(&*statement)) {
    native = add->native;
    result.extras.not_null = true;
  } else if (const auto* drop = std::get_if<dialect::DropPurge>(&*statement)) {
    native = drop->native;
    result.extras.purge = true;
  } else if (const auto* create = std::get_if<dialect::CreateSorted>(&*statement)) {
    native = create->native;
    pointing_at(text, create->keys.offset,
                [&] { result.extras.sorted_by = duckdb::Parser(context).ParseOrderList(create->keys.text); });
  } else if (const auto* explain = std::get_if<dialect::ExplainSkipping>(&*statement)) {
    native = fmt::format("FROM skipstone_explain_skipping({})", quote_string(explain->query.text));
  } else {
    std::visit(
        [&](const auto& own) {
          if constexpr (requires { own.table; }) refuse_plain_table(context, own.table.quoted());
        },
        *statement);
    native = fmt::format("CALL {}({})", kRunner, quote_string(text));
  }
  result.statement = parse_native(context, native);
  return result;
}

void register_procedures(duckdb::ExtensionLoader& loader) {
  register_row_function(loader, {.name = std::string(kRunner),
                                 .arguments = {duckdb::LogicalType::VARCHAR},
                                 .bind_columns = columns_of,
                                 .run = run});
  register_upkeep_procedures(loader);
  register_table_changes(loader);
  register_merge_pass(loader.GetDatabaseInstance());
}

}  // namespace skipstone::sql
