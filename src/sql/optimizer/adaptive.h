// Adaptive execution: a small table's filter is run while its join is still being planned.
//
// The stage keeps the positions of the rows that passed, and the scan later reads just those, so no filter is
// evaluated twice. DuckDB orders the joins by the stage's true size. Its exact keys then go to every scan
// that they can narrow, on whichever side of a join that lies.
#pragma once

#include "sql/scan/binding.h"

namespace skipstone::sql {

// Lets those of a query's scans be staged that are small beside its largest.
void allow_stages(std::span<duckdb::LogicalGet* const> scans);

// Runs the scan's filters now, if it may and that is worth it, and gives the binding the stage.
void try_stage(duckdb::ClientContext& context, ScanBinding& binding, const stats::Estimate& estimate);

// For an optimized plan.
void pass_on_staged_keys(duckdb::LogicalOperator& plan);

}  // namespace skipstone::sql
