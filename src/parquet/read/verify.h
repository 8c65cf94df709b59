// Looking through a whole Parquet file for damage.
#pragma once

#include "parquet/read/file_reader.h"

namespace skipstone::parquet {

// Decodes every index and page of one row group, and fails as a query would that met the damage. Where the
// file has no checksums, damage that still decodes is not found.
void verify_row_group(const FileReader& file, int row_group);

}  // namespace skipstone::parquet
