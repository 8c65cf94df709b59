// Which delete files reach a data file, by the specification's rules on partitions and sequence numbers.
//
// A delete file is also left out where its metrics prove that it removes nothing from the data file. The
// scan's filter plays no part, so a task always has all of its file's deletes and may be rewritten.
// Thread-safe once filled.
#pragma once

#include <map>
#include <memory>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "table/manifest_index.h"

namespace skipstone::table {

class DeleteIndex {
 public:
  void add(const iceberg::ManifestFile& manifest, const ManifestIndex& index,
           const iceberg::PartitionSpec& spec);

  int64_t total_bytes() const { return total_bytes_; }
  // Fills in task.deletes, from its entry and statistics.
  void attach(FileTask& task) const;

 private:
  using Entry = std::shared_ptr<const iceberg::ManifestEntry>;

  struct EqualityDelete {
    Entry entry;
    std::vector<std::pair<int, prune::ColumnSummary>> keys;  // by field id, where there are statistics
  };

  struct Partition {
    std::unordered_map<std::string_view, std::vector<Entry>> by_data_file;  // the keys are in the entries
    std::vector<Entry> positions;                                           // those for several data files
    std::vector<EqualityDelete> equalities;
  };

  static void attach_positions(const Partition& partition, FileTask& task);
  static void attach_equalities(const std::vector<EqualityDelete>& deletes, bool global, FileTask& task);

  std::map<int, std::map<iceberg::PartitionTuple, Partition>> partitions_;  // by spec
  std::vector<EqualityDelete> global_;
  int64_t total_bytes_ = 0;
};

}  // namespace skipstone::table
