// What each of our statements does. `text` is the statement as typed, for errors to point into.
#pragma once

#include <duckdb.hpp>
#include <string_view>
#include <vector>

#include "dialect/syntax.h"
#include "sql/functions/row_function.h"

namespace skipstone::sql {

NamedTypes optimize_columns();
Row optimize(duckdb::ClientContext& context, const dialect::Optimize& statement, std::string_view text);

NamedTypes show_partitions_columns();
std::vector<Row> show_partitions(duckdb::ClientContext& context, const dialect::ShowPartitions& statement,
                                 std::string_view text);

NamedTypes drop_partition_columns();
Row drop_partition(duckdb::ClientContext& context, const dialect::DropPartition& statement,
                   std::string_view text);

std::string show_create_table(duckdb::ClientContext& context, const dialect::ShowCreateTable& statement);

void register_upkeep_procedures(duckdb::ExtensionLoader& loader);
void register_table_changes(duckdb::ExtensionLoader& loader);

// Runs `work` on a piece of the statement. Any error, DuckDB's too, then points at that piece.
void pointing_at(std::string_view text, size_t offset, const std::function<void()>& work);

}  // namespace skipstone::sql
