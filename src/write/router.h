// Sorts a batch's rows into groups, by partition or by a layout's bucket. Rows keep their order in a group.
#pragma once

#include <vector>

#include "layout/layout.h"
#include "write/narrow.h"
#include "write/target.h"

namespace skipstone::write {

struct Routed {
  struct Group {
    iceberg::PartitionTuple partition;
    int32_t bucket = 0;
    int64_t offset = 0;
    int64_t rows = 0;
  };

  Batch batch;        // with each group's rows side by side; it may be narrowed
  int64_t bytes = 0;  // before it was narrowed
  std::vector<Group> groups;
};

// Without a layout, all rows of a partition are in bucket 0.
Routed route(const Batch& batch, const iceberg::Schema& schema, const iceberg::PartitionSpec& spec,
             const layout::Layout* layout, Narrower& narrower);

// Refuses a spec that rows cannot be written under.
void check_routable(const iceberg::Schema& schema, const iceberg::PartitionSpec& spec);

}  // namespace skipstone::write
