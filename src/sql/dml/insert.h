// INSERT and CREATE TABLE AS, on all threads. Unless the table sorts them, rows are stored in the order of
// the query, so that files loaded in time order can be skipped by time.
#pragma once

#include <duckdb/execution/physical_plan_generator.hpp>

namespace skipstone::sql {

duckdb::PhysicalOperator& plan_insert(duckdb::ClientContext& context, duckdb::PhysicalPlanGenerator& planner,
                                      duckdb::LogicalInsert& op, duckdb::PhysicalOperator& rows);

duckdb::PhysicalOperator& plan_create_table_as(duckdb::ClientContext& context,
                                               duckdb::PhysicalPlanGenerator& planner,
                                               duckdb::LogicalCreateTable& op,
                                               duckdb::PhysicalOperator& rows);

}  // namespace skipstone::sql
