// An exact, stable sort of rows on several columns. Keys are narrowed to the bits that vary and packed into
// words with the row's number, which a vectorised quicksort orders; only ties look at further bits.
#pragma once

#include <cstdint>
#include <vector>

#include "layout/keys/keys.h"

namespace skipstone::layout {

struct SortedRows {
  std::vector<uint32_t> order;
  std::vector<uint64_t> leading;  // the first bits of the key of order[i], and so ascending
};

class RowSorter {
 public:
  explicit RowSorter(size_t rows);

  // Columns are added from the most significant on.
  void add(Keys keys, bool descending = false, bool nulls_first = false);
  void add(std::vector<uint64_t> words, bool descending = false);
  SortedRows sort() const;

 private:
  size_t rows_;
  int row_bits_;
  int free_bits_ = 0;                          // in the last digit
  std::vector<std::vector<uint64_t>> digits_;  // of each row's key, 64 - row_bits_ bits at a time
};

}  // namespace skipstone::layout
