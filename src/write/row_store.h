// Rows that wait to be written, in bins that keep their order. Thread-safe.
//
// They are held in memory up to half the budget, the other half being for sorting and encoding. Past that,
// all are spilled to temporary files, which have no names and so go away with the process.
#pragma once

#include <deque>
#include <memory>
#include <mutex>
#include <span>
#include <vector>

#include "base/resources.h"
#include "write/narrow.h"

namespace skipstone::write {

class RowStore {
  struct Block;
  class SpillFile;

 public:
  // Consecutive rows of one block.
  struct Piece {
    std::shared_ptr<const Block> block;
    int64_t offset = 0;
    int64_t rows = 0;
    int64_t bytes = 0;  // once loaded, about
  };

  // Rows that have been taken out of a bin. They are spilled no more.
  struct Rows {
    std::deque<Piece> pieces;
    int64_t rows = 0;
    int64_t bytes = 0;

    double row_bytes() const { return static_cast<double>(bytes + 1) / static_cast<double>(rows); }
    Rows take_front(int64_t count);
    // In parts of equal length, with about `max_rows` rows and `max_bytes` bytes at most.
    std::vector<Rows> cut(int64_t max_rows, int64_t max_bytes) const;
  };

  using Bin = size_t;
  struct Slice {
    Bin bin = 0;
    int64_t offset = 0;
    int64_t rows = 0;
  };

  RowStore(std::shared_ptr<arrow::Schema> schema, Resources resources);
  ~RowStore();

  Narrower& narrower() { return narrower_; }
  Bin add_bins(size_t count);  // the first of them; the others follow
  // The batch may have been narrowed by narrower(). `bytes` is its size before that.
  void add(const Batch& batch, int64_t bytes, std::span<const Slice> slices);
  Rows take(Bin bin);
  // The first rows of a bin that has half as many again, so that what is left is not tiny. Else none.
  Rows take_surplus(Bin bin, int64_t rows, int64_t bytes);
  static void read_ahead(const Rows& rows);  // has the disk start on rows that will soon be loaded
  Batch load(const Rows& rows) const;        // at least one

 private:
  static std::vector<Stretch> stretches_of(const Rows& rows);
  void spill();
  void spill(Rows& bin, SpillFile& file);

  Narrower narrower_;
  Resources resources_;
  std::mutex mutex_;
  std::shared_ptr<std::atomic<int64_t>> held_bytes_ = std::make_shared<std::atomic<int64_t>>(0);
  std::deque<Rows> bins_;
  std::vector<std::unique_ptr<SpillFile>> files_;
};

}  // namespace skipstone::write
