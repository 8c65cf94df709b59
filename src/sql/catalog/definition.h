// The clauses of CREATE TABLE and ALTER TABLE, in the table layer's terms.
#pragma once

#include <duckdb/parser/parsed_data/create_table_info.hpp>
#include <duckdb/parser/result_modifier.hpp>
#include <vector>

#include "table/evolution.h"

namespace skipstone::sql {

using ParsedExpressions = duckdb::vector<duckdb::unique_ptr<duckdb::ParsedExpression>>;
using ParsedOptions = duckdb::case_insensitive_map_t<duckdb::unique_ptr<duckdb::ParsedExpression>>;

// A constraint that Iceberg cannot enforce is refused by name.
table::TableDefinition table_definition(duckdb::ClientContext& context, const duckdb::CreateTableInfo& info);

// An optional field, whose default, if any, is for old and new rows alike.
iceberg::Field field_of(duckdb::ClientContext& context, const duckdb::ColumnDefinition& column,
                        int& last_field_id);
Value default_value(duckdb::ClientContext& context, const duckdb::ParsedExpression& expression,
                    const iceberg::Field& column);

std::vector<table::PartitionTerm> partition_terms(const ParsedExpressions& keys);
std::vector<table::SortTerm> sort_terms(const duckdb::vector<duckdb::OrderByNode>& keys);

// For keys with a direction, which DuckDB's parser refuses in CREATE TABLE.
void set_sort_keys(duckdb::CreateTableInfo& info, duckdb::vector<duckdb::OrderByNode> keys);

// Other engines match keys exactly, so one stays as typed, but with any column's name as the schema spells
// it.
std::string property_key(const std::string& typed, const iceberg::Schema& schema);
iceberg::Properties properties_of(duckdb::ClientContext& context, const ParsedOptions& options,
                                  const iceberg::Schema& schema);

}  // namespace skipstone::sql
