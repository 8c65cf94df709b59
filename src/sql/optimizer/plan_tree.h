// Finding our scans in a logical plan, and the scanned column behind a value.
#pragma once

#include "sql/scan/binding.h"

namespace skipstone::sql {

// Parents first.
template <typename Visit>
void for_each_operator(duckdb::LogicalOperator& op, const Visit& visit) {
  visit(op);
  for (const auto& child : op.children) for_each_operator(*child, visit);
}

std::vector<duckdb::LogicalGet*> scans_in(duckdb::LogicalOperator& plan);  // ours, from left to right

// The scan and field that a value comes from, if dropping rows there by it drops just those rows here.
// Otherwise both are null.
std::pair<duckdb::LogicalGet*, const iceberg::Field*> origin_of(duckdb::LogicalOperator& op,
                                                                duckdb::ColumnBinding column);

}  // namespace skipstone::sql
