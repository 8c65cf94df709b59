// The values of a statement's parameters, as DuckDB takes them.
#pragma once

#include <duckdb/common/identifier.hpp>
#include <duckdb/planner/expression/bound_parameter_data.hpp>

#include "skipstone/connection.h"

namespace skipstone::session {

using ParameterValues = duckdb::identifier_map_t<duckdb::BoundParameterData>;

ParameterValues values_of(const std::vector<Parameter>& parameters);
ParameterValues values_of(duckdb::ClientContext& context, const std::vector<TypedParameter>& parameters);

}  // namespace skipstone::session
