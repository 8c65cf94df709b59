// Rows that wait to be written, in bins that keep their order. Thread-safe.
//
// They are held in memory up to Limits::waiting_bytes, if the budget has so much. Past that, all are spilled
// to temporary files, which have no names and so go away with the process.
#pragma once

#include <deque>
#include <memory>
#include <mutex>
#include <span>
#include <vector>

#include "base/resources.h"
#include "write/narrow.h"

namespace skipstone::write {

// Rows that have been taken out of a RowStore's bin, and have yet to be loaded. They are spilled no more.
struct PendingRows {
  struct Block;
  // Consecutive rows of one block.
  struct Piece {
    std::shared_ptr<const Block> block;
    int64_t offset = 0;
    int64_t rows = 0;
    int64_t bytes = 0;  // once loaded, about
  };

  std::deque<Piece> pieces;
  int64_t rows = 0;
  int64_t bytes = 0;

  double row_bytes() const { return static_cast<double>(bytes + 1) / static_cast<double>(rows); }
  void append(Piece piece);
  PendingRows take_front(int64_t count);
  // In parts of equal length, with about `max_rows` rows and `max_bytes` bytes at most.
  std::vector<PendingRows> cut(int64_t max_rows, int64_t max_bytes) const;
  // The same, but unequal, and only between pieces, so that no block is read for two parts.
  std::vector<PendingRows> cut_between_pieces(int64_t max_rows, int64_t max_bytes) const;
};

class RowStore {
 public:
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
  // Call this before bins are taken to be split. If one is so large that it will be, and not all rows fit in
  // memory, it spills the rest: taken rows would keep their memory from the parts.
  void make_room_to_split(int64_t bin_bytes);
  PendingRows take(Bin bin);
  // The first rows of a bin that has half as many again, so that what is left is not tiny. Else none.
  PendingRows take_surplus(Bin bin, int64_t rows, int64_t bytes);
  static void read_ahead(const PendingRows& rows);  // has the disk start on rows that will soon be loaded
  Batch load(const PendingRows& rows) const;        // at least one

 private:
  friend struct PendingRows::Block;
  class SpillFile;

  std::vector<Stretch> stretches_of(const PendingRows& rows) const;
  void spill();
  void spill(PendingRows& bin, SpillFile& file);

  Narrower narrower_;
  Resources resources_;
  std::mutex mutex_;
  std::shared_ptr<std::atomic<int64_t>> held_bytes_ = std::make_shared<std::atomic<int64_t>>(0);
  std::deque<PendingRows> bins_;
  std::vector<std::unique_ptr<SpillFile>> files_;
};

}  // namespace skipstone::write
