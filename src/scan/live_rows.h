// Which rows of a data file are not deleted.
#pragma once

#include <roaring/roaring64map.hh>
#include <vector>

#include "scan/files/source.h"
#include "table/file_task.h"

namespace skipstone::scan {

// The long column that ReadOptions::projection takes for a row's position in its file.
iceberg::Field position_field();

std::vector<int64_t> to_list(const roaring::Roaring64Map& positions);  // ascending

// Reads rows only where equality deletes reach the file, and nothing at all where no delete does.
roaring::Roaring64Map live_positions(const Source& source, const table::FileTask& task);

}  // namespace skipstone::scan
