// Makes the operators that feed a writer leave room for it, for as long as this object lasts.
//
// DuckDB's joins and aggregates plan how much to keep in memory from what other operators have announced, and
// not from what is in use. Unannounced, the waiting rows would take memory that a join has counted on, and
// the join would fail. The batches on their way to the writer are too brief to be reserved one by one, so an
// allowance is reserved for them here.
#pragma once

#include <duckdb/storage/temporary_memory_manager.hpp>

#include "base/resources.h"
#include "write/limits.h"

namespace skipstone::sql {

class WriterMemory {
 public:
  WriterMemory(duckdb::ClientContext& context, const Resources& resources)
      : allowance_(resources.memory),
        announced_(duckdb::TemporaryMemoryManager::Get(context).Register(context)) {
    constexpr int64_t kMostBytesOfThread = int64_t{64} << 20;
    // Where other statements have the memory, this one goes ahead without, and its rows spill at once.
    std::ignore = allowance_.try_grow(resources.threads *
                                      std::min(resources.thread_memory() * 3 / 8, kMostBytesOfThread));
    const duckdb::idx_t bytes =
        std::max<int64_t>(write::Limits(resources).waiting_bytes + allowance_.bytes(), 1);
    announced_->SetMinimumReservation(bytes);
    announced_->SetRemainingSizeAndUpdateReservation(context, bytes);
  }

 private:
  MemoryReservation allowance_;
  duckdb::unique_ptr<duckdb::TemporaryMemoryState> announced_;
};

}  // namespace skipstone::sql
