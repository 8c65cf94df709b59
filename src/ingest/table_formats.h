// Keeps the files of a Delta, Hudi, Iceberg or Hive ACID table from being read as plain files. Only such a
// table's own log says which of them count, and which of their rows are deleted.
#pragma once

#include <string>
#include <vector>

#include "io/storage.h"

namespace skipstone::ingest {

// All files below a folder, hidden ones too.
struct Listing {
  std::string root;
  std::vector<io::FileInfo> files;
};

// Fails, naming the format and the table's folder, if one of the files lies in such a folder at any depth.
// Locations are canonical. The listing, if there is one, saves a look at each folder below its root.
void refuse_table_formats(io::Storage& storage, const std::vector<std::string>& files,
                          const Listing& listing = {});

}  // namespace skipstone::ingest
