// DELETE, UPDATE and MERGE INTO: the bodies of the catalog's and the table entry's hooks of the same names.
#pragma once

#include <duckdb.hpp>
#include <duckdb/execution/physical_plan_generator.hpp>

namespace skipstone::sql {

// These stand behind the hooks that take no planned child.
duckdb::PhysicalOperator& plan_delete(duckdb::ClientContext& context, duckdb::PhysicalPlanGenerator& planner,
                                      duckdb::LogicalDelete& op);
duckdb::PhysicalOperator& plan_update(duckdb::ClientContext& context, duckdb::PhysicalPlanGenerator& planner,
                                      duckdb::LogicalUpdate& op);

duckdb::PhysicalOperator& plan_merge_into(duckdb::ClientContext& context,
                                          duckdb::PhysicalPlanGenerator& planner,
                                          duckdb::LogicalMergeInto& op, duckdb::PhysicalOperator& child);

// An optimizer pass that makes each clause of a MERGE compute its condition and values itself.
//
// DuckDB computes all clauses' values for every joined row, so a cast fails on rows that its clause's
// condition excludes. It also binds a struct's field in a condition wrongly, which ends in an internal error.
void register_write_passes(duckdb::DatabaseInstance& database);

}  // namespace skipstone::sql
