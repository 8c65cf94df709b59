// Removing and replacing whole partitions.
//
// A partition is the rows whose values put them in it, wherever they are stored. A file of an earlier spec
// that lacks one of the keys is read for such rows; any other file is judged by its partition values alone.
#pragma once

#include <set>
#include <vector>

#include "base/resources.h"
#include "table/transaction.h"

namespace skipstone::rewrite {

// Partitions named by some or all of their keys, whose source columns the table still has.
struct PartitionSet {
  std::vector<iceberg::PartitionField> keys;
  std::set<iceberg::PartitionTuple> values;  // of `keys`

  prune::Predicate filter() const;  // passes at least their rows
  prune::Verdict judge(const table::FileTask& task) const;
};

struct DroppedPartitions {
  int64_t partitions = 0;  // of the files that went unread
  int64_t files = 0;
  int64_t rows = 0;
};

// Stages the removal. `on_empty` is told the index of each set that has no row, and may throw.
DroppedPartitions drop_partitions(table::Transaction& transaction, const std::vector<PartitionSet>& sets,
                                  const Resources& resources, const std::function<void(size_t)>& on_empty);

// Stages `files`, which are under the current spec, in place of the partitions that they are in.
void overwrite_partitions(table::Transaction& transaction, std::vector<iceberg::DataFile> files,
                          const Resources& resources);

}  // namespace skipstone::rewrite
