#include "parquet/read/fetched_ranges.h"

#include <arrow/buffer.h>

#include "base/error.h"
#include "base/executor.h"

namespace skipstone::parquet {
namespace {

// Reading a gap of this size takes a small part of the time that another request would wait.
constexpr int64_t kMergedGapBytes = int64_t{128} << 10;
constexpr int64_t kRequestBytes = int64_t{4} << 20;

std::vector<ByteRange> merged(std::vector<ByteRange> ranges) {
  std::erase_if(ranges, [](ByteRange range) { return range.size() <= 0; });
  std::ranges::sort(ranges, {}, &ByteRange::begin);
  std::vector<ByteRange> joined;
  for (const ByteRange range : ranges) {
    if (joined.empty() || range.begin > joined.back().end + kMergedGapBytes) joined.push_back(range);
    joined.back().end = std::max(joined.back().end, range.end);
  }
  return joined;
}

}  // namespace

struct FetchedRanges::Fetch {
  Fetch(std::shared_ptr<arrow::io::RandomAccessFile> file, ByteRange wanted, MemoryReservation reserved,
        const Workers& background)
      : range(wanted), memory(std::move(reserved)), request(background, [this, file = std::move(file)] {
          bytes = check(file->ReadAt(range.begin, range.size()));
        }) {}

  ByteRange range;
  MemoryReservation memory;
  std::shared_ptr<arrow::Buffer> bytes;
  TaskGroup request;
};

FetchedRanges::Hold FetchedRanges::held_within(ByteRange range) {
  Hold held;
  for (auto next = by_end_.upper_bound(range.begin); next != by_end_.end();) {
    auto fetch = next->second.lock();
    if (!fetch) {
      next = by_end_.erase(next);
      continue;
    }
    if (fetch->range.begin >= range.end) break;
    held.push_back(std::move(fetch));
    ++next;
  }
  return held;
}

FetchedRanges::Hold FetchedRanges::start(const std::shared_ptr<arrow::io::RandomAccessFile>& file,
                                         const std::vector<ByteRange>& ranges, const Workers& background,
                                         const std::shared_ptr<MemoryBudget>& budget) {
  Hold hold;
  const auto fetch_between = [&](int64_t begin, int64_t end) {
    for (; begin < end; begin += kRequestBytes) {
      const ByteRange range{begin, std::min(end, begin + kRequestBytes)};
      MemoryReservation memory(budget);
      if (!memory.try_grow(range.size())) return;
      hold.push_back(std::make_shared<Fetch>(file, range, std::move(memory), background));
      by_end_[hold.back()->range.end] = hold.back();
    }
  };
  const std::scoped_lock lock(mutex_);
  // Only what is missing is merged, or the gaps between ranges that have come would be fetched.
  std::vector<ByteRange> missing;
  for (ByteRange range : ranges) {
    for (auto& held : held_within(range)) {
      missing.push_back({range.begin, held->range.begin});
      range.begin = held->range.end;
      if (hold.empty() || hold.back() != held) hold.push_back(std::move(held));
    }
    missing.push_back(range);
  }
  for (ByteRange range : merged(std::move(missing))) {
    for (const auto& held : held_within(range)) {
      fetch_between(range.begin, held->range.begin);
      range.begin = held->range.end;
    }
    fetch_between(range.begin, range.end);
  }
  return hold;
}

int64_t FetchedRanges::read(arrow::io::RandomAccessFile& file, ByteRange range, uint8_t* out) {
  std::unique_lock lock(mutex_);
  const Hold held = held_within(range);
  lock.unlock();
  int64_t at = range.begin;
  const auto read_up_to = [&](int64_t end) {
    if (at < end) at += check(file.ReadAt(at, end - at, out + (at - range.begin)));
  };
  for (const auto& fetch : held) {
    read_up_to(fetch->range.begin);
    fetch->request.wait();
    const int64_t end = std::min(range.end, fetch->range.begin + fetch->bytes->size());
    if (at < fetch->range.begin || at >= end) break;
    std::memcpy(out + (at - range.begin), fetch->bytes->data() + (at - fetch->range.begin), end - at);
    at = end;
  }
  read_up_to(range.end);
  return at - range.begin;
}

}  // namespace skipstone::parquet
