// A table's partitions as users name them and see them.
#pragma once

#include <string>
#include <vector>

#include "rewrite/partitions.h"

namespace skipstone::warehouse {

// Searches the current spec, then earlier ones. A key is known by its name, or as PARTITIONED BY would give
// it. `text` is the term as the user wrote it.
const iceberg::PartitionField& find_partition_key(const table::Table& table, const table::PartitionTerm& term,
                                                  const std::string& text);

struct PartitionTotals {
  iceberg::DataFile example;  // has the partition's spec and values
  table::Tally files;
  int64_t delete_files = 0;
};

// Those that lie wholly within the selection, by spec and then by value.
std::vector<PartitionTotals> list_partitions(const table::Table& table,
                                             const rewrite::PartitionSet& selection);

// Stages the removal of the named partitions. Unless `if_exists`, one that has no row is kNotFound.
rewrite::DroppedPartitions drop_partitions(table::Transaction& transaction,
                                           const std::vector<rewrite::PartitionSet>& named, bool if_exists,
                                           const Resources& resources);

// Fails unless some spec of the table has a key.
void require_partitioned(const table::Table& table);

}  // namespace skipstone::warehouse
