// The column statistics index: what manifests record of each file and column, held column-wise.
//
// A manifest is read once and kept in the storage's cache. A column is decoded when it is first asked for,
// and stays with its manifest. Figures that some writers are known to get wrong are left unknown.
// Thread-safe.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "iceberg/manifests/manifest_reader.h"
#include "prune/pruner.h"
#include "table/file_task.h"

namespace skipstone::table {

// What decides how a column's metrics are read.
struct ScalarColumn {
  int field_id = 0;
  iceberg::TypeId type = iceberg::TypeId::kLong;
  bool parent_may_be_null = false;
};
using ScalarColumns = std::shared_ptr<const std::vector<ScalarColumn>>;

ScalarColumns scalar_columns_of(const iceberg::Schema& schema);

// What a manifest says of one column of one file.
struct RecordedColumn {
  int field_id = 0;
  std::optional<int64_t> bytes;
  prune::ColumnSummary summary;
};

class CachedManifest;

// One manifest, in one schema's types. Each entry is a block, deleted entries too. Partition fields are
// served under prune::partition_column_id().
class ManifestIndex final : public prune::BlockStats {
 public:
  ManifestIndex(std::shared_ptr<const CachedManifest> manifest,
                std::shared_ptr<const iceberg::PartitionSpec> spec, ScalarColumns columns);

  const iceberg::ManifestReader& reader() const;
  size_t block_count() const override { return reader().size(); }
  const prune::ColumnIndex* column(int field_id) const override;
  // The bytes that a primitive field takes in each file, or prune::kUnknownCount.
  std::span<const int64_t> column_sizes(int field_id) const;
  // The columns of one file that lie in no list or map, without decoding those of other files.
  std::vector<RecordedColumn> recorded_columns(size_t entry) const;
  // Every entry with its metrics, or null where it is not live. Meant for delete manifests, whose entries
  // many tasks share.
  using Entries = std::vector<std::shared_ptr<const iceberg::ManifestEntry>>;
  std::shared_ptr<const Entries> live_entries(const iceberg::ManifestFile& manifest) const;

 private:
  std::shared_ptr<const CachedManifest> manifest_;
  std::shared_ptr<const iceberg::PartitionSpec> spec_;
  ScalarColumns columns_;
};

std::shared_ptr<const CachedManifest> find_cached_manifest(io::Storage& storage,
                                                           const iceberg::ManifestFile& manifest,
                                                           const iceberg::TableMetadata& table);
std::shared_ptr<const CachedManifest> read_and_cache_manifest(io::Storage& storage,
                                                              const iceberg::ManifestFile& manifest,
                                                              const iceberg::TableMetadata& table);

// Of a task from plan_scan().
std::optional<int64_t> column_size(const FileTask& task, int field_id);

// One partition field over a manifest, as its manifest list records it.
prune::ColumnSummary partition_summary(const iceberg::PartitionSummary& recorded, const iceberg::Type& type);

}  // namespace skipstone::table
