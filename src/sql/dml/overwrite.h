// INSERT OVERWRITE, which DuckDB's grammar lacks: an INSERT whose plan says what its rows replace.
#pragma once

#include <duckdb/parser/sql_statement.hpp>
#include <duckdb/planner/operator/logical_insert.hpp>

namespace skipstone::sql {

enum class Overwrite { kNothing, kTable, kPartitions };

// `statement` is an INSERT, an EXPLAIN of one, or the several statements that DuckDB makes of one with a
// PIVOT.
void make_overwrite(duckdb::ClientContext& context, duckdb::unique_ptr<duckdb::SQLStatement>& statement,
                    Overwrite overwrite);

Overwrite overwrite_of(const duckdb::LogicalInsert& insert);

}  // namespace skipstone::sql
