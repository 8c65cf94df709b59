// Tables that are only metadata, held in memory: for tests of manifests and of planning.
#pragma once

#include <arrow/io/memory.h>

#include <map>
#include <memory>
#include <mutex>
#include <string>
#include <vector>

#include "base/error.h"
#include "base/text.h"
#include "iceberg/avro/avro.h"
#include "iceberg/manifests/manifest.h"
#include "iceberg/types/single_value.h"

namespace skipstone::testing {

class MemoryStorage final : public io::Storage {
 public:
  std::shared_ptr<arrow::io::RandomAccessFile> open(const std::string& location) override {
    const std::scoped_lock lock(mutex_);
    if (!files_.contains(location)) fail(ErrorKind::kNotFound, "{} does not exist", location);
    ++opened;
    return std::make_shared<arrow::io::BufferReader>(files_[location]);
  }
  std::shared_ptr<arrow::io::OutputStream> create(const std::string& location) override {
    const std::scoped_lock lock(mutex_);
    files_[location] = check(arrow::AllocateResizableBuffer(0));
    return std::make_shared<arrow::io::BufferOutputStream>(files_[location]);
  }
  void sync(const std::vector<std::string>&, const std::string&) override {}
  void remove(const std::string& location) override { files_.erase(location); }
  bool exists(const std::string& location) override { return files_.contains(location); }
  std::vector<io::FileInfo> list(const std::string&) override { return {}; }

  std::string text_of(const std::string& location) { return read(location)->ToString(); }

  int opened = 0;

 private:
  std::mutex mutex_;
  std::map<std::string, std::shared_ptr<arrow::ResizableBuffer>> files_;
};

inline std::string big_endian(uint32_t word) {
  word = __builtin_bswap32(word);
  return {reinterpret_cast<const char*>(&word), sizeof(word)};
}

// An Avro file of one block, which is stored as it is given.
inline std::string avro_file(const std::string& schema, int64_t count, std::string_view block,
                             const std::string& codec = "null") {
  const std::string sync_marker(16, '#');
  iceberg::avro::Encoder file;
  file.write_fixed("Obj\x01");
  file.write_long(2);
  for (const std::string_view text :
       std::initializer_list<std::string_view>{"avro.schema", schema, "avro.codec", codec}) {
    file.write_bytes(text);
  }
  file.write_long(0);
  file.write_fixed(sync_marker);
  file.write_long(count);
  file.write_bytes(block);
  file.write_fixed(sync_marker);
  return file.bytes();
}

inline iceberg::ColumnMetrics bounds(const Value& lower, const Value& upper, const iceberg::Type& type) {
  return {.null_count = 0,
          .nan_count = type.is_floating() ? std::optional<int64_t>(0) : std::nullopt,
          .lower_bound = iceberg::encode_value(lower, type),
          .upper_bound = iceberg::encode_value(upper, type)};
}

// Each commit adds one snapshot, which keeps all earlier manifests.
class ManifestTable {
 public:
  explicit ManifestTable(std::vector<iceberg::Field> fields,
                         std::vector<iceberg::PartitionField> partitioning = {}, int format_version = 2)
      : metadata{.format_version = format_version,
                 .location = "memory/" + random_uuid(),
                 .schemas = {{.fields = std::move(fields)}},
                 .specs = {{.fields = std::move(partitioning)}}} {}

  // One manifest for each list of files.
  void commit(const std::vector<std::vector<iceberg::DataFile>>& lists) {
    std::vector<std::vector<iceberg::ManifestEntry>> entries(lists.size());
    for (size_t i = 0; i < lists.size(); ++i) {
      for (const iceberg::DataFile& file : lists[i]) entries[i].push_back({.file = file});
    }
    commit_entries(entries);
  }

  void commit_entries(const std::vector<std::vector<iceberg::ManifestEntry>>& lists) {
    const int64_t sequence = ++metadata.last_sequence_number;
    iceberg::Snapshot snapshot{.snapshot_id = 100 + sequence,
                               .sequence_number = sequence,
                               .manifest_list = new_location(),
                               .operation = "append"};
    for (const auto& entries : lists) {
      manifests.push_back(write_manifest(storage, new_location(), metadata, snapshot.snapshot_id, entries));
    }
    write_manifest_list(storage, metadata, snapshot, manifests);
    manifests = read_manifest_list(storage, snapshot);
    metadata.next_row_id += snapshot.added_rows.value_or(0);
    metadata.current_snapshot_id = snapshot.snapshot_id;
    metadata.snapshots.push_back(std::move(snapshot));
  }

  MemoryStorage storage;
  iceberg::TableMetadata metadata;
  std::vector<iceberg::ManifestFile> manifests;  // of the last snapshot

 private:
  std::string new_location() const { return metadata.location + "/" + random_uuid() + ".avro"; }
};

}  // namespace skipstone::testing
