// DELETE, UPDATE and MERGE INTO: the bodies of the catalog's hooks of the same names.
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

// What has to be done to a plan before it comes to the hooks above. A statement with two writes is refused.
void register_write_passes(duckdb::DatabaseInstance& database);

}  // namespace skipstone::sql
