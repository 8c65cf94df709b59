// Our own statements and procedures. The session offers each statement's text here before DuckDB parses it.
#pragma once

#include <duckdb.hpp>
#include <duckdb/main/extension/extension_loader.hpp>
#include <duckdb/parser/result_modifier.hpp>
#include <optional>
#include <string_view>

namespace skipstone::sql {

enum class Overwrite { kNothing, kTable, kPartitions };

// What a statement says beyond DuckDB's grammar. The session keeps it for the catalog while the statement
// runs.
struct StatementExtras {
  Overwrite overwrite = Overwrite::kNothing;      // INSERT OVERWRITE [PARTITIONS]
  bool not_null = false;                          // ADD COLUMN ... NOT NULL
  bool purge = false;                             // DROP TABLE ... PURGE
  duckdb::vector<duckdb::OrderByNode> sorted_by;  // CREATE TABLE ... SORTED BY, when a key has a direction
};

struct TranslatedStatement {
  duckdb::unique_ptr<duckdb::SQLStatement> statement;  // to run like any other
  StatementExtras extras;
};

// Nothing when the text, one statement, is for DuckDB to parse.
std::optional<TranslatedStatement> translate_statement(duckdb::ClientContext& context, std::string_view text);

// register_table, expire_snapshots, remove_orphan_files, rollback_to_snapshot, table_changes, and what
// our statements and MERGE need.
void register_procedures(duckdb::ExtensionLoader& loader);

}  // namespace skipstone::sql
