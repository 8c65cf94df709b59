#include "table/named_files.h"

#include <map>
#include <mutex>

#include "base/error.h"
#include "base/executor.h"
#include "iceberg/encoding/compression.h"
#include "iceberg/encoding/json.h"
#include "iceberg/manifests/manifest_reader.h"

namespace skipstone::table {
namespace {

using iceberg::Json;
using iceberg::ManifestFile;
using iceberg::TableMetadata;

// Calls read(0) .. read(count - 1), side by side if the table is remote.
void read_each(io::Storage& storage, const TableMetadata& table, size_t count, bool may_be_gone,
               const std::function<void(size_t)>& read) {
  parallel_for(storage.workers_for(table.location, 1), count, [&](size_t i) {
    try {
      read(i);
    } catch (const Error& error) {
      if (!may_be_gone || error.kind() != ErrorKind::kNotFound) throw;
    }
  });
}

std::map<std::string, ManifestFile> manifests_by_path(io::Storage& storage, const TableMetadata& table,
                                                      bool may_be_gone) {
  std::map<std::string, ManifestFile> manifests;
  std::mutex mutex;
  read_each(storage, table, table.snapshots.size(), may_be_gone, [&](size_t i) {
    const std::vector<ManifestFile> listed = iceberg::read_manifest_list(storage, table.snapshots[i]);
    const std::scoped_lock lock(mutex);
    for (const ManifestFile& manifest : listed) manifests.try_emplace(manifest.path, manifest);
  });
  return manifests;
}

std::vector<TableFile> live_files(io::Storage& storage, const ManifestFile& manifest) {
  const TableMetadata unpartitioned{.specs = {{.spec_id = manifest.spec_id}}};
  const auto reader = iceberg::ManifestReader::open(storage, manifest, unpartitioned);
  std::vector<TableFile> files;
  for (size_t i = 0; i < reader->size(); ++i) {
    if (!reader->is_live(i)) continue;
    iceberg::DataFile file = reader->entry(i, manifest, false).file;
    files.push_back({std::move(file.path),
                     file.content == iceberg::FileContent::kData ? FileKind::kData : FileKind::kDeletes});
  }
  // Manifests have no checksum, and one flipped bit turns an existing entry into a deleted one.
  const int64_t expected = manifest.added_files.value_or(0) + manifest.existing_files.value_or(0);
  if (std::ssize(files) < expected)
    fail(ErrorKind::kCorrupt, "{} is damaged: it names {} of its {} files", manifest.path, files.size(),
         expected);
  return files;
}

std::vector<iceberg::StatisticsFile> statistics_files(const Json& table, std::string_view key) {
  std::vector<iceberg::StatisticsFile> files;
  for (const Json& file : iceberg::elements(table, key))
    files.push_back({.path = iceberg::member(file, "statistics-path")});
  return files;
}

iceberg::Snapshot snapshot_outline(const Json& json) {
  iceberg::Snapshot snapshot{.snapshot_id = iceberg::member(json, "snapshot-id"),
                             .manifest_list = iceberg::string_or_empty(json, "manifest-list")};
  if (snapshot.manifest_list.empty()) iceberg::member(json, "manifests").get_to(snapshot.manifests);
  return snapshot;
}

}  // namespace

void walk_named_files(io::Storage& storage, const TableMetadata& table, const WalkOptions& options,
                      const std::function<void(TableFile)>& visit) {
  for (const auto& entry : table.metadata_log) visit({entry.location, FileKind::kMetadata});
  for (const auto& file : table.statistics) visit({file.path, FileKind::kStatistics});
  for (const auto& file : table.partition_statistics) visit({file.path, FileKind::kStatistics});
  for (const iceberg::Snapshot& snapshot : table.snapshots) {
    if (!snapshot.manifest_list.empty()) visit({snapshot.manifest_list, FileKind::kManifestList});
  }
  std::map<std::string, ManifestFile> by_path = manifests_by_path(storage, table, options.may_be_gone);
  if (options.except_manifests_of != nullptr) {
    for (const auto& [path, manifest] : manifests_by_path(storage, *options.except_manifests_of, false))
      by_path.erase(path);
  }
  std::vector<const ManifestFile*> manifests;
  for (const auto& [path, manifest] : by_path) {
    visit({path, FileKind::kManifest});
    manifests.push_back(&manifest);
  }
  std::mutex mutex;
  read_each(storage, table, manifests.size(), options.may_be_gone, [&](size_t i) {
    std::vector<TableFile> files = live_files(storage, *manifests[i]);
    const std::scoped_lock lock(mutex);
    for (TableFile& file : files) visit(std::move(file));
  });
}

std::vector<TableFile> named_files(io::Storage& storage, const TableMetadata& table,
                                   const WalkOptions& options) {
  std::vector<TableFile> files;
  walk_named_files(storage, table, options, [&](TableFile file) { files.push_back(std::move(file)); });
  return files;
}

TableMetadata parse_outline(std::string_view bytes, std::string_view location) {
  return iceberg::parsing(location, [&] {
    std::string text;
    iceberg::decompress(bytes.starts_with("\x1f\x8b") ? iceberg::Codec::kGzip : iceberg::Codec::kNone, bytes,
                        text, iceberg::kMaxMetadataBytes);
    const Json json = iceberg::parse_json(text);
    TableMetadata table{.format_version = iceberg::to_int(iceberg::member(json, "format-version")),
                        .table_uuid = iceberg::string_or_empty(json, "table-uuid"),
                        .location = iceberg::member(json, "location"),
                        .statistics = statistics_files(json, "statistics"),
                        .partition_statistics = statistics_files(json, "partition-statistics")};
    if (const Json* properties = iceberg::find_member(json, "properties")) {
      for (const auto& [key, value] : properties->items()) {
        if (value.is_string()) table.properties[key] = value;
      }
    }
    for (const Json& snapshot : iceberg::elements(json, "snapshots"))
      table.snapshots.push_back(snapshot_outline(snapshot));
    if (const Json* current = iceberg::find_member(json, "current-snapshot-id"))
      table.current_snapshot_id = current->get<int64_t>();
    for (const Json& entry : iceberg::elements(json, "metadata-log"))
      table.metadata_log.push_back({.location = iceberg::member(entry, "metadata-file")});
    return table;
  });
}

}  // namespace skipstone::table
