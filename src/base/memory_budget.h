// The memory that Skipstone's own buffers may hold. Thread-safe.
//
// A holder of large buffers grows a MemoryReservation first, and spills when that is refused. The SQL
// layer derives from MemoryBudget to draw on DuckDB's limit, so that there is one budget for both.
#pragma once

#include <atomic>
#include <cstdint>

namespace skipstone {

class MemoryBudget {
 public:
  explicit MemoryBudget(int64_t limit_bytes) : limit_(limit_bytes) {}
  virtual ~MemoryBudget() = default;

  int64_t limit() const { return limit_; }
  int64_t used() const { return used_; }

  virtual bool try_acquire(int64_t bytes) {
    if (used_.fetch_add(bytes) + bytes <= limit_) return true;
    used_ -= bytes;
    return false;
  }
  virtual void release(int64_t bytes) { used_ -= bytes; }

 private:
  int64_t limit_;
  std::atomic<int64_t> used_ = 0;
};

// A share of a budget, given back on destruction. Used by one thread at a time.
class MemoryReservation {
 public:
  explicit MemoryReservation(MemoryBudget& budget) : budget_(budget) {}
  MemoryReservation(const MemoryReservation&) = delete;
  MemoryReservation& operator=(const MemoryReservation&) = delete;
  ~MemoryReservation() { shrink(bytes_); }

  int64_t bytes() const { return bytes_; }
  [[nodiscard]] bool try_grow(int64_t bytes) {
    if (!budget_.try_acquire(bytes)) return false;
    bytes_ += bytes;
    return true;
  }
  void shrink(int64_t bytes) {
    budget_.release(bytes);
    bytes_ -= bytes;
  }

 private:
  MemoryBudget& budget_;
  int64_t bytes_ = 0;
};

}  // namespace skipstone
