// A table's chain of metadata files, for a catalog that stores only the location of the newest.
#pragma once

#include <functional>
#include <string>

#include "catalog/catalog.h"

namespace skipstone::catalog {

std::shared_ptr<arrow::Buffer> read_metadata_bytes(io::Storage& storage, const std::string& location);

// Writes and syncs `next`, and has `swap` point the catalog at it. If `swap` fails the new file is removed,
// unless the outcome is unknown.
TableVersion commit_metadata_file(io::Storage& storage, const TableVersion* base, iceberg::TableMetadata next,
                                  const std::function<void(const std::string& location)>& swap);

}  // namespace skipstone::catalog
