// One thread's share of a scan: a row group, or a whole file that need not be opened.
#pragma once

#include "scan/file_format.h"

namespace skipstone::scan {

struct Morsel {
  const table::FileTask* task = nullptr;
  std::shared_ptr<const ScannedFile> file;  // null for a whole file
  RowGroupChoice group;
  uint64_t number = 0;                  // its place in the order
  std::shared_ptr<const void> fetched;  // keeps what was read ahead for it
};

}  // namespace skipstone::scan
