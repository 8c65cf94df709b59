// The filters that hash joins hand to a scan once they have read their other side.
//
// A join checks its keys again, so the scan may apply any part of them, or none.
#pragma once

#include <duckdb/planner/table_filter.hpp>

#include "sql/scan/residual_filters.h"

namespace skipstone::sql {

struct JoinFilters {
  void add(duckdb::ClientContext& context, const duckdb::TableFilter& filter, const iceberg::Field& column);

  std::vector<prune::Predicate> predicates;  // ranges and lists of keys, with no opaque leaf
  std::vector<ResidualFilter> key_sets;      // Bloom filters and bitmaps of keys, which only DuckDB can probe
};

}  // namespace skipstone::sql
