// ALTER TABLE and COMMENT ON.
#pragma once

#include <duckdb/parser/parsed_data/alter_table_info.hpp>

#include "sql/context.h"

namespace skipstone::sql {

void alter_table(duckdb::ClientContext& context, const TableName& name, duckdb::AlterInfo& info);
// `add` is an ADD COLUMN as it was parsed, without its NOT NULL.
void add_required_column(duckdb::ClientContext& context, const TableName& name, duckdb::AlterTableInfo& add);

}  // namespace skipstone::sql
