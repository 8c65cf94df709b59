// A position delete file names its data files by their paths, so it is written again when they move.
#pragma once

#include "base/resources.h"
#include "io/relocation.h"
#include "table/table.h"

namespace skipstone::rewrite {

// As table::RelocateOptions::rewrite_position_deletes. A file that deletes nothing is returned as it is.
iceberg::DataFile relocate_position_deletes(const table::Table& table, const iceberg::DataFile& deletes,
                                            const io::Relocation& relocation, const Resources& resources);

}  // namespace skipstone::rewrite
