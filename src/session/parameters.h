// The values of a statement's parameters, as DuckDB takes them.
#pragma once

#include <duckdb/planner/expression/bound_parameter_data.hpp>

#include "session/session.h"

namespace skipstone::sql {

using ParameterValues = duckdb::case_insensitive_map_t<duckdb::BoundParameterData>;

ParameterValues values_of(const std::vector<Parameter>& parameters);
ParameterValues values_of(duckdb::ClientContext& context, const std::vector<Argument>& arguments);

// With these values, this query gives the rows of the stream, once.
constexpr std::string_view kStreamQuery = "SELECT * FROM system.main.arrow_scan_dumb($1, $2, $3)";
ParameterValues values_of(ArrowArrayStream& stream);

}  // namespace skipstone::sql
