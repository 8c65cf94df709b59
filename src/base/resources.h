// What one operation may use of the machine. Cheap to copy; copies share the budget, the progress and the
// executor.
#pragma once

#include <algorithm>
#include <cstddef>
#include <filesystem>
#include <memory>

#include "base/executor.h"
#include "base/memory_budget.h"
#include "base/progress.h"

namespace skipstone {

struct Resources {
  int threads = 1;
  std::shared_ptr<MemoryBudget> memory = std::make_shared<MemoryBudget>(int64_t{1} << 30);
  std::filesystem::path temp_dir = std::filesystem::temp_directory_path();  // for spilled rows
  std::shared_ptr<Progress> progress = std::make_shared<Progress>();
  std::shared_ptr<Executor> executor = std::make_shared<Executor>();
  int sharers = 1;  // how many operations like this one run side by side

  Workers workers() const { return {executor, threads}; }
  // The bytes that this operation, and each of its threads, should size their buffers by.
  int64_t memory_share() const { return memory->limit() / sharers; }
  int64_t thread_memory() const { return memory_share() / std::max(threads, 1); }
  // For each of `parts` pieces of work, of which as many run at once as there are threads.
  Resources divided_among(size_t parts) const;
};

// How many of the `wanted` threads may run under a database's memory limit: at least one. Each thread has
// buffers that cannot be spilled, in DuckDB's operators and in ours.
int threads_within(int64_t memory_limit, int wanted);

// As many of an operation's threads as the budget has `bytes_each` for, and at least one. Their bytes stay
// reserved for as long as this lasts.
class ReservedThreads {
 public:
  ReservedThreads(const Resources& resources, int64_t bytes_each);

  const Workers& workers() const { return workers_; }
  int count() const { return workers_.threads; }

 private:
  MemoryReservation reservation_;
  Workers workers_;
};

}  // namespace skipstone
