// What is done to a parsed statement according to whether its table is the warehouse's, or one of DuckDB's
// own.
#pragma once

#include "sql/functions/statements/statements.h"

namespace skipstone::sql {

// For a statement of our own, which would pass over a table of DuckDB's and take one of ours that it hides.
void refuse_plain_table(duckdb::ClientContext& context, const std::string& sql_name);

// Refuses `extras` on a table of DuckDB's, which would run the statement without them.
//
// DuckDB parses ADD COLUMN with a default that is no bare literal, such as DATE '2024-01-01', into three
// statements that rewrite every row. For a table of ours this makes it one again.
void fit_to_target(duckdb::ClientContext& context, const StatementExtras& extras,
                   duckdb::unique_ptr<duckdb::SQLStatement>& statement);

}  // namespace skipstone::sql
