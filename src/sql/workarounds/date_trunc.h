// DuckDB rewrites `date_trunc(unit, column) = constant`, and the other comparisons, as a range of the column.
// It gets the range wrong for a DATE column when the unit is shorter than a day, for the unit 'era', and for
// a TIMESTAMPTZ column where clocks are put back at an end of the range.
#pragma once

#include <duckdb/optimizer/optimizer.hpp>

namespace skipstone::sql {

// Before the optimizer's passes. Has it leave those comparisons as they are.
void restrict_date_trunc_rule(duckdb::Optimizer& optimizer);

}  // namespace skipstone::sql
