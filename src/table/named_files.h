// The files that a table's metadata names, directly or through its manifests.
//
// Nothing here depends on the table's columns or partitions, so it also serves tables that cannot be loaded.
#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "iceberg/metadata/table_metadata.h"
#include "io/storage.h"

namespace skipstone::table {

// A file names only files of later kinds.
enum class FileKind { kMetadata, kManifestList, kManifest, kStatistics, kDeletes, kData, kUnnamed };

struct TableFile {
  std::string location;
  FileKind kind = FileKind::kUnnamed;
  int64_t size = 0;  // these two are known of a file that a listing found
  int64_t modified_ms = 0;
};

struct WalkOptions {
  // Whether a manifest or a list that is missing counts as empty, as in what is being removed. Else it fails.
  bool may_be_gone = false;
  const iceberg::TableMetadata* except_manifests_of = nullptr;
};

// Calls `visit` for each file at least once, and one call at a time. The table's own metadata file is not
// among them. Reads the files themselves, never the cache.
void walk_named_files(io::Storage& storage, const iceberg::TableMetadata& table, const WalkOptions& options,
                      const std::function<void(TableFile)>& visit);
std::vector<TableFile> named_files(io::Storage& storage, const iceberg::TableMetadata& table,
                                   const WalkOptions& options = {});

// Of the metadata of a table or a view, plain or gzipped, only what identifies it and locates its files.
iceberg::TableMetadata parse_outline(std::string_view bytes, std::string_view location);

}  // namespace skipstone::table
