// Our memory budget as a part of DuckDB's: what we hold counts against its limit, and makes it spill.
#pragma once

#include <duckdb/storage/buffer_manager.hpp>

#include "base/memory_budget.h"

namespace skipstone::session {

class SharedBudget : public MemoryBudget {
 public:
  SharedBudget(duckdb::BufferManager& buffers, int64_t limit) : MemoryBudget(limit), buffers_(buffers) {}

  bool try_acquire(int64_t bytes) override {
    if (!MemoryBudget::try_acquire(bytes)) return false;
    try {
      buffers_.ReserveMemory(bytes);
      return true;
    } catch (const duckdb::OutOfMemoryException&) {
      MemoryBudget::release(bytes);
      return false;
    }
  }

  void release(int64_t bytes) override {
    buffers_.FreeReservedMemory(bytes);
    MemoryBudget::release(bytes);
  }

 private:
  duckdb::BufferManager& buffers_;
};

}  // namespace skipstone::session
