// What code that DuckDB calls can reach of the session, given its ClientContext.
//
// A table is loaded once in a transaction, so every later statement of it reads the same snapshot, plus the
// transaction's own changes. Without BEGIN, a statement is a transaction. These functions are thread-safe,
// and throw skipstone::Error: see errors.h.
#pragma once

#include <memory>
#include <string>
#include <string_view>

#include "base/resources.h"
#include "catalog/catalog.h"
#include "warehouse/warehouse.h"

namespace duckdb {
class ClientContext;
}
namespace skipstone::table {
class Transaction;
struct TableDefinition;
}  // namespace skipstone::table

namespace skipstone::sql {

// The name under which DuckDB knows the warehouse, whichever catalog it is in.
constexpr std::string_view kDatabaseName = "warehouse";

using catalog::TableName;
using warehouse::display_name;

warehouse::Warehouse& warehouse_of(duckdb::ClientContext& context);
// `warehouse` is the absolute folder of the catalog's file or, for a REST catalog, the user's state folder.
const Options& options_of(duckdb::ClientContext& context);
// Follows SET threads and SET memory_limit. The budget draws on DuckDB's own.
Resources resources_of(duckdb::ClientContext& context);
std::shared_ptr<io::Storage> storage_of(duckdb::ClientContext& context);
// The connection's warehouse::Committer. For work that commits by itself, see require_no_transaction().
const std::shared_ptr<catalog::Catalog>& catalog_of(duckdb::ClientContext& context);

// Fails in read-only mode, and in a transaction begun READ ONLY.
void require_writable(duckdb::ClientContext& context);
// For work that commits by itself or cannot be undone. `what` opens the message: "expire_snapshots".
void require_no_transaction(duckdb::ClientContext& context, std::string_view what);

// "t", "ns.t" or "warehouse.ns.t", quoted as in SQL, in the current schema when it names none. Names match in
// any case: where the table or its schema exists, the result has the catalog's spelling.
TableName resolve_name(duckdb::ClientContext& context, std::string_view sql_name);

// The table as this transaction sees it. Null when there is none.
std::shared_ptr<const table::Table> find_table(duckdb::ClientContext& context, const TableName& name);
// The same, but failing as kNotFound.
std::shared_ptr<const table::Table> read_table(duckdb::ClientContext& context, const TableName& name);
std::shared_ptr<const table::Table> read_table(duckdb::ClientContext& context, std::string_view sql_name);

// Where to stage changes, one thread at a time. They are committed or rolled back with the SQL transaction,
// never by the caller, and depend on every filter that its scans of the table used. Fails when the session
// may not write, or has already changed another table.
table::Transaction& write_table(duckdb::ClientContext& context, const TableName& name);
// The same for a table that comes to exist, or is replaced, when the SQL transaction commits.
table::Transaction& create_table(duckdb::ClientContext& context, const TableName& name,
                                 const table::TableDefinition& definition, bool or_replace = false);

}  // namespace skipstone::sql
