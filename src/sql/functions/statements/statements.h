// From a statement's text to what runs it. Our own statements are parsed here, once.
#pragma once

#include <duckdb/main/extension/extension_loader.hpp>
#include <duckdb/parser/sql_statement.hpp>
#include <functional>
#include <string_view>
#include <variant>

#include "sql/functions/row_function.h"

namespace skipstone::sql {

// To be called within a transaction, while the statement's text is still there.
using OwnStatement = std::function<Answer()>;
using NativeStatement = duckdb::unique_ptr<duckdb::SQLStatement>;  // for DuckDB to run

// `text` is one statement.
std::variant<OwnStatement, NativeStatement> parse_statement(duckdb::ClientContext& context,
                                                            std::string_view text);

// register_table, expire_snapshots, remove_orphan_files, rollback_to_snapshot and table_changes.
void register_procedures(duckdb::ExtensionLoader& loader);

}  // namespace skipstone::sql
