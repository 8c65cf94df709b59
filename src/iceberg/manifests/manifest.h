// Manifest lists and manifests. Versions 1 to 3 are read; 2 and 3 are written.
//
// To commit a snapshot:
//   1. write_manifest() for new entries, leaving their snapshot id and sequence numbers absent;
//   2. write_manifest_list() with those manifests and the ones carried over.
// Only step 2 depends on the sequence number, so a retry need not repeat step 1.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "iceberg/manifests/data_file.h"
#include "iceberg/metadata/table_metadata.h"
#include "io/storage.h"

namespace skipstone::iceberg {

// A manifest or manifest list larger than this, once decompressed, is refused.
constexpr int64_t kMaxManifestBytes = int64_t{1} << 30;
constexpr int64_t kMaxManifestRecords = 4'000'000;
// Likewise a file with more rows or bytes than this, so that sums over a manifest cannot overflow.
constexpr int64_t kMaxCount = int64_t{1} << 41;
constexpr int64_t kUnassignedSequence = -1;

enum class ManifestContent { kData = 0, kDeletes = 1 };

// One partition field over a manifest's entries. Bounds are in the single-value binary form.
struct PartitionSummary {
  bool contains_null = true;
  std::optional<bool> contains_nan;
  std::optional<std::string> lower_bound;
  std::optional<std::string> upper_bound;

  bool operator==(const PartitionSummary& other) const = default;
};

// What a manifest list records about one manifest. Counts are absent only in v1 tables.
struct ManifestFile {
  std::string path;
  int64_t length = 0;
  int spec_id = 0;
  ManifestContent content = ManifestContent::kData;
  int64_t sequence_number = kUnassignedSequence;
  int64_t min_sequence_number = kUnassignedSequence;
  int64_t added_snapshot_id = 0;
  std::optional<int64_t> added_files;
  std::optional<int64_t> existing_files;
  std::optional<int64_t> deleted_files;
  std::optional<int64_t> added_rows;
  std::optional<int64_t> existing_rows;
  std::optional<int64_t> deleted_rows;
  std::vector<PartitionSummary> partitions;  // one for each field of the spec, or none
  std::optional<std::string> key_metadata;
  std::optional<int64_t> first_row_id;  // v3

  bool may_have_live_files() const { return added_files != 0 || existing_files != 0; }

  bool operator==(const ManifestFile& other) const = default;
};

std::vector<ManifestFile> read_manifest_list(io::Storage& storage, const Snapshot& snapshot);
std::vector<ManifestFile> parse_manifest_list(std::string_view bytes, std::string_view location,
                                              Cache& cache);

// Every entry, deleted ones too, with inherited snapshot ids, sequence numbers and first row ids filled in.
std::vector<ManifestEntry> read_manifest(io::Storage& storage, const ManifestFile& manifest,
                                         const TableMetadata& table);
std::vector<ManifestEntry> parse_manifest(std::string_view bytes, const ManifestFile& manifest,
                                          const TableMetadata& table, Cache& cache);

// The entries are of one spec, at least one, and all data files or all delete files. Those that are not
// kAdded must carry their snapshot id and data sequence number.
ManifestFile write_manifest(io::Storage& storage, const std::string& location, const TableMetadata& table,
                            int64_t snapshot_id, std::span<const ManifestEntry> entries);

// Writes to snapshot.manifest_list. Manifests without a sequence number get the snapshot's. In a v3 table,
// data manifests without a first row id get theirs from table.next_row_id on, and the snapshot's
// first_row_id and added_rows are set; the caller then adds added_rows to next_row_id.
void write_manifest_list(io::Storage& storage, const TableMetadata& table, Snapshot& snapshot,
                         std::vector<ManifestFile> manifests);

}  // namespace skipstone::iceberg
