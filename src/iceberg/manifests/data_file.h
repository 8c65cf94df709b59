// What a manifest records about one data or delete file.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "iceberg/types/partition_spec.h"

namespace skipstone::iceberg {

enum class FileContent { kData = 0, kPositionDeletes = 1, kEqualityDeletes = 2 };

// An absent figure is unknown, never zero. Bounds are in the single-value binary form, and leave NaN out.
struct ColumnMetrics {
  std::optional<int64_t> size;
  std::optional<int64_t> value_count;  // NULL and NaN included
  std::optional<int64_t> null_count;
  std::optional<int64_t> nan_count;
  std::optional<std::string> lower_bound;
  std::optional<std::string> upper_bound;

  bool operator==(const ColumnMetrics& other) const = default;
};

struct DataFile {
  FileContent content = FileContent::kData;
  std::string path;
  std::string format = "PARQUET";  // upper case; "PUFFIN" for a deletion vector
  int spec_id = 0;
  PartitionTuple partition;
  int64_t record_count = 0;  // negative in some old tables: unknown
  int64_t file_size = 0;
  std::map<int, ColumnMetrics> metrics;  // by field id
  std::optional<std::string> key_metadata;
  std::vector<int64_t> split_offsets;
  std::vector<int> equality_ids;
  std::optional<int> sort_order_id;
  std::optional<int64_t> first_row_id;
  std::optional<std::string> referenced_data_file;
  std::optional<int64_t> content_offset;  // a deletion vector's place in its Puffin file
  std::optional<int64_t> content_size;

  bool operator==(const DataFile& other) const = default;
};

enum class EntryStatus { kExisting = 0, kAdded = 1, kDeleted = 2 };

// Once read from a manifest, inherited values are filled in. In a new entry, absent ones are inherited.
struct ManifestEntry {
  EntryStatus status = EntryStatus::kAdded;
  std::optional<int64_t> snapshot_id;
  std::optional<int64_t> sequence_number;  // the data sequence number, which decides what deletes reach
  std::optional<int64_t> file_sequence_number;
  DataFile file;

  bool operator==(const ManifestEntry& other) const = default;
};

}  // namespace skipstone::iceberg
