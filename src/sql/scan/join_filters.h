// The filters that hash joins hand to a scan once they have read their other side.
//
// A join checks its keys again, so the scan may apply any part of them, or none.
#pragma once

#include <duckdb/planner/expression.hpp>
#include <duckdb/planner/table_filter.hpp>

#include "iceberg/types/schema.h"
#include "prune/predicate.h"

namespace skipstone::sql {

struct JoinFilters {
  // A Bloom filter or a bitmap of keys, which only DuckDB can probe. Its one reference is the field.
  struct KeySet {
    std::shared_ptr<const duckdb::Expression> probe;
    int field_id = 0;
  };

  void add(duckdb::ClientContext& context, const duckdb::TableFilter& filter, const iceberg::Field& column);

  std::vector<prune::Predicate> predicates;  // ranges and lists of keys, with no opaque leaf
  std::vector<KeySet> key_sets;
};

}  // namespace skipstone::sql
