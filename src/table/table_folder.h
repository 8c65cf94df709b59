// Which metadata file a path means.
//
// A writer makes its metadata file before its catalog takes it, so the highest number in a folder may be that
// of a commit that never happened. The first of these that can tell decides:
//   1. a catalog that has the table: the caller's, or that of a warehouse around the folder;
//   2. version-hint.text, if it is not behind the files;
//   3. the highest number, if just one file has it and that one is not marked as pending.
#pragma once

#include <string>

#include "catalog/catalog.h"

namespace skipstone::table {

// `path` is a metadata file, a table's folder or its metadata folder. `witness` may be null.
std::string find_metadata_file(io::Storage& storage, const std::string& path, catalog::Catalog* witness);

}  // namespace skipstone::table
