// Deletion vectors: the deleted positions of one data file, as a blob in a Puffin file (v3).
#pragma once

#include <roaring/roaring64map.hh>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "iceberg/manifests/data_file.h"
#include "io/storage.h"

namespace skipstone::iceberg {

inline bool is_deletion_vector(const DataFile& file) { return file.format == "PUFFIN"; }

// The blob: length, magic number, bitmap and checksum. `location` is for error messages.
std::string encode_deletion_vector(roaring::Roaring64Map positions);
roaring::Roaring64Map decode_deletion_vector(std::string_view blob, std::string_view location);

// Reads only the blob that the manifest entry points to.
roaring::Roaring64Map read_deletion_vector(io::Storage& storage, const DataFile& delete_file);

// A data file has at most one vector, so `positions` must include all that were deleted from it before.
struct DeletedPositions {
  DataFile data_file;  // its path, spec and partition are used
  roaring::Roaring64Map positions;
};

// Writes one Puffin file, and returns a delete file for each vector, in order.
std::vector<DataFile> write_deletion_vectors(io::Storage& storage, const std::string& location,
                                             std::span<const DeletedPositions> vectors);

}  // namespace skipstone::iceberg
