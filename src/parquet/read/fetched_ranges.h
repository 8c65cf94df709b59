// Byte ranges of one remote file that are fetched side by side, before they are read. Thread-safe.
//
// Ranges that lie close together are fetched as one. They are kept only while someone holds them, and draw
// on the memory budget. One that it has no room for is left to be read when its turn comes.
#pragma once

#include <arrow/io/interfaces.h>

#include <map>
#include <memory>
#include <mutex>
#include <vector>

#include "base/executor.h"
#include "base/memory_budget.h"

namespace skipstone::parquet {

struct ByteRange {
  int64_t begin = 0;
  int64_t end = 0;

  int64_t size() const { return end - begin; }
};

class FetchedRanges {
 public:
  struct Fetch;
  using Hold = std::vector<std::shared_ptr<const Fetch>>;

  // Returns at once. What is already on its way is not fetched again.
  Hold start(const std::shared_ptr<arrow::io::RandomAccessFile>& file, const std::vector<ByteRange>& ranges,
             const Workers& background, const std::shared_ptr<MemoryBudget>& budget);
  // Waits for the parts that are on their way, and reads the rest from the file. Returns how much there was.
  int64_t read(arrow::io::RandomAccessFile& file, ByteRange range, uint8_t* out);

 private:
  // Those that overlap the range, in order.
  Hold held_within(ByteRange range);

  std::mutex mutex_;
  std::map<int64_t, std::weak_ptr<const Fetch>> by_end_;  // no two overlap
};

}  // namespace skipstone::parquet
