// Which rows of a file a filter may pass: first by row groups, then within one by Bloom filters, pages and
// dictionaries. Each choice also says which conjuncts the statistics leave unproven there.
#pragma once

#include "parquet/read/page_cursor.h"
#include "scan/files/open_file.h"
#include "scan/skipping/filter.h"

namespace skipstone::scan {

struct RowGroupChoice {
  int row_group = 0;
  uint64_t unproven = 0;
};

struct RowChoice {
  int row_group = 0;
  std::vector<parquet::RowSpan> spans;  // ascending
  bool ruled_out_whole = false;         // by a Bloom filter or a dictionary, rather than page by page
  // Those consulted, held so that reading the rows need not decode them again.
  std::vector<std::shared_ptr<const parquet::Dictionary>> dictionaries;
};

// In the file's order, without the empty ones. The file's task must have been planned with this filter.
std::vector<RowGroupChoice> choose_row_groups(const OpenFile& file, const Filter& filter);
RowChoice choose_rows(const OpenFile& file, const Filter& filter, RowGroupChoice group);

// With nothing skipped.
RowChoice all_rows(const OpenFile& file, int row_group, uint64_t unproven = 0);

}  // namespace skipstone::scan
