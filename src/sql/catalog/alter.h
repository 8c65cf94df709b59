// ALTER TABLE and COMMENT ON.
#pragma once

#include <duckdb/parser/parsed_data/alter_info.hpp>
#include <duckdb/parser/sql_statement.hpp>

#include "sql/context.h"

namespace skipstone::sql {

void alter_table(duckdb::ClientContext& context, const TableName& name, duckdb::AlterInfo& info);

// DuckDB parses ADD COLUMN with a default that is no bare literal, such as DATE '2024-01-01', into three
// statements that rewrite every row. For a table of ours this makes it one again. Others are left alone.
void rejoin_add_column(duckdb::ClientContext& context, duckdb::unique_ptr<duckdb::SQLStatement>& statement);

}  // namespace skipstone::sql
