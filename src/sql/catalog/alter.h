// ALTER TABLE and COMMENT ON.
#pragma once

#include <duckdb/parser/parsed_data/alter_info.hpp>

#include "sql/context.h"

namespace skipstone::sql {

void alter_table(duckdb::ClientContext& context, const TableName& name, duckdb::AlterInfo& info);

}  // namespace skipstone::sql
