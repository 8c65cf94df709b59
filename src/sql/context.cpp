#include "sql/context.h"

#include <duckdb/catalog/catalog_search_path.hpp>
#include <duckdb/main/client_data.hpp>
#include <duckdb/parser/qualified_name.hpp>
#include <duckdb/transaction/meta_transaction.hpp>

#include "base/error.h"
#include "base/text.h"
#include "sql/client.h"

namespace skipstone::sql {
namespace {

std::string current_namespace(duckdb::ClientContext& context) {
  const auto& current = duckdb::ClientData::Get(context).catalog_search_path->GetDefault();
  const bool ours = current.GetCatalog().empty() || current.GetCatalog() == duckdb::Identifier(kDatabaseName);
  return ours ? current.GetSchema().GetIdentifierName() : std::string(catalog::kDefaultNamespace);
}

}  // namespace

warehouse::Warehouse& warehouse_of(duckdb::ClientContext& context) { return *Client::of(context).warehouse; }

const Options& options_of(duckdb::ClientContext& context) { return warehouse_of(context).options(); }

Resources resources_of(duckdb::ClientContext& context) { return Client::of(context).resources(); }

std::shared_ptr<io::Storage> storage_of(duckdb::ClientContext& context) {
  return warehouse_of(context).storage();
}

const std::shared_ptr<catalog::Catalog>& catalog_of(duckdb::ClientContext& context) {
  return Client::of(context).catalog;
}

void require_writable(duckdb::ClientContext& context) {
  if (options_of(context).read_only)
    fail(ErrorKind::kInvalidInput, "Cannot change the warehouse: it was opened read-only");
  if (context.transaction.HasActiveTransaction() && context.ActiveTransaction().IsReadOnly())
    fail(ErrorKind::kInvalidInput, "Cannot change the warehouse: the transaction is read-only");
}

void require_no_transaction(duckdb::ClientContext& context, std::string_view what) {
  if (!context.transaction.IsAutoCommit())
    fail(ErrorKind::kUnsupported, "{} cannot be rolled back, so it cannot run between BEGIN and COMMIT",
         what);
}

TableName resolve_name(duckdb::ClientContext& context, std::string_view sql_name) {
  const auto parsed = duckdb::QualifiedName::Parse(std::string(sql_name));
  const std::string& database = parsed.Catalog().GetIdentifierName();
  const std::string& space = parsed.Schema().GetIdentifierName();
  if (parsed.Name().empty()) fail(ErrorKind::kInvalidInput, "{} is not a table name", quote_string(sql_name));
  if (parsed.Path().size() > 3 || (!database.empty() && !equals_ignoring_case(database, kDatabaseName)))
    fail(ErrorKind::kInvalidInput, "{} is not a table of the warehouse", sql_name);

  auto& transaction = SqlTransaction::of(context);
  TableName name{space.empty() ? current_namespace(context) : space, parsed.Name().GetIdentifierName()};
  if (const auto found = transaction.find_namespace(name.space)) {
    name.space = *found;
  } else if (database.empty() && equals_ignoring_case(name.space, kDatabaseName)) {
    name.space = current_namespace(context);
  }
  const auto table = transaction.find_table(name);
  return table ? table->name() : name;
}

table::TablePtr find_table(duckdb::ClientContext& context, const TableName& name) {
  return SqlTransaction::of(context).find_table(name);
}

table::TablePtr read_table(duckdb::ClientContext& context, const TableName& name) {
  auto table = find_table(context, name);
  if (!table) {
    fail(ErrorKind::kNotFound, "Table {} does not exist in {}", display_name(name),
         catalog_of(context)->describe());
  }
  return table;
}

table::TablePtr read_table(duckdb::ClientContext& context, std::string_view sql_name) {
  return read_table(context, resolve_name(context, sql_name));
}

table::Transaction& write_table(duckdb::ClientContext& context, const TableName& name) {
  require_writable(context);
  return SqlTransaction::of(context).write(read_table(context, name));
}

table::Transaction& create_table(duckdb::ClientContext& context, const TableName& name,
                                 const table::TableDefinition& definition, bool or_replace) {
  require_writable(context);
  const auto existing = find_table(context, name);
  if (existing && !or_replace)
    fail(ErrorKind::kInvalidInput, "Table {} already exists", display_name(existing->name()));
  return SqlTransaction::of(context).create(existing ? existing->name() : name, definition,
                                            existing != nullptr);
}

}  // namespace skipstone::sql
