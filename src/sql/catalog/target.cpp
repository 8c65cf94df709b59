#include "sql/catalog/target.h"

#include <duckdb/parser/parsed_data/alter_table_info.hpp>
#include <duckdb/parser/qualified_name.hpp>
#include <duckdb/parser/query_node/insert_query_node.hpp>
#include <duckdb/parser/statement/alter_statement.hpp>
#include <duckdb/parser/statement/explain_statement.hpp>
#include <duckdb/parser/statement/insert_statement.hpp>
#include <duckdb/parser/statement/multi_statement.hpp>

#include "base/error.h"
#include "sql/catalog/table_entry.h"

namespace skipstone::sql {
namespace {

using duckdb::ClientContext;
using duckdb::StatementType;

[[noreturn]] void refuse(std::string_view what) {
  fail(ErrorKind::kUnsupported, "{} works only on the warehouse's tables, not on temporary or attached ones",
       what);
}

// False when there is none, which is for DuckDB to report.
bool is_plain_table(ClientContext& context, duckdb::QualifiedName name) {
  bool plain = false;
  context.RunFunctionInTransaction([&] {
    duckdb::Binder::BindSchemaOrCatalog(context, name);
    auto entry =
        duckdb::Catalog::GetEntry(context, duckdb::EntryLookupInfo(duckdb::CatalogType::TABLE_ENTRY, name),
                                  duckdb::OnEntryNotFound::RETURN_NULL);
    plain = entry && dynamic_cast<TableEntry*>(entry.get()) == nullptr;
  });
  return plain;
}

bool alters_plain_table(ClientContext& context, const duckdb::SQLStatement& statement) {
  const duckdb::AlterInfo& info = *statement.Cast<duckdb::AlterStatement>().info;
  return is_plain_table(context, info.GetQualifiedName());
}

void rejoin_add_column(ClientContext& context, duckdb::unique_ptr<duckdb::SQLStatement>& statement) {
  auto& parts = statement->Cast<duckdb::MultiStatement>().statements;
  if (parts.front()->type != StatementType::ALTER_STATEMENT || alters_plain_table(context, *parts.front()))
    return;
  // The other expansions add a constraint, which the table takes or refuses as it would any other.
  if (parts.size() != 3 || parts[1]->type != StatementType::UPDATE_STATEMENT) return;
  auto& add = parts.front()->Cast<duckdb::AlterStatement>().info->Cast<duckdb::AddColumnInfo>();
  auto& set_default = parts.back()->Cast<duckdb::AlterStatement>().info->Cast<duckdb::SetDefaultInfo>();
  add.new_column.SetDefaultValue(std::move(set_default.expression));
  auto joined = std::move(parts.front());
  joined->query = statement->query;
  statement = std::move(joined);
}

bool changes_plain_table(ClientContext& context, const duckdb::SQLStatement& statement) {
  switch (statement.type) {
    case StatementType::EXPLAIN_STATEMENT:
      return changes_plain_table(context, *statement.Cast<duckdb::ExplainStatement>().stmt);
    case StatementType::MULTI_STATEMENT:
      return changes_plain_table(context, *statement.Cast<duckdb::MultiStatement>().statements.back());
    case StatementType::ALTER_STATEMENT:
      return alters_plain_table(context, statement);
    case StatementType::INSERT_STATEMENT: {
      const auto& insert = statement.Cast<duckdb::InsertStatement>();
      return is_plain_table(context, insert.node->qualified_name);
    }
    default:
      return false;
  }
}

}  // namespace

void refuse_plain_table(ClientContext& context, const std::string& sql_name) {
  const auto name = duckdb::QualifiedName::Parse(sql_name);
  if (is_plain_table(context, name)) refuse("This statement");
}

void fit_to_target(ClientContext& context, const StatementExtras& extras,
                   duckdb::unique_ptr<duckdb::SQLStatement>& statement) {
  if (statement->type == StatementType::MULTI_STATEMENT) rejoin_add_column(context, statement);
  const bool overwrites = extras.overwrite != Overwrite::kNothing;
  if ((overwrites || extras.not_null) && changes_plain_table(context, *statement))
    refuse(overwrites ? "INSERT OVERWRITE" : "ADD COLUMN ... NOT NULL");
}

}  // namespace skipstone::sql
