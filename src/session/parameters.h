// The values of a statement's parameters, as DuckDB takes them.
#pragma once

#include <duckdb/parser/sql_statement.hpp>
#include <duckdb/planner/expression/bound_parameter_data.hpp>

#include "session/connection.h"

namespace skipstone::session {

using ParameterValues = duckdb::identifier_map_t<duckdb::BoundParameterData>;

ParameterValues values_of(const std::vector<Parameter>& parameters);
ParameterValues values_of(duckdb::ClientContext& context, const std::vector<Argument>& arguments);

// Has an INSERT or a CREATE TABLE AS, whose query is kStreamQuery, read the rows of the stream, once.
constexpr std::string_view kStreamQuery = "SELECT * FROM system.main.arrow_scan_dumb()";
void read_from_stream(duckdb::SQLStatement& statement, ArrowArrayStream& stream);

}  // namespace skipstone::session
