// What one operation may use of the machine. Cheap to copy; copies share the budget and the progress.
#pragma once

#include <cstddef>
#include <filesystem>
#include <functional>
#include <memory>

#include "base/memory_budget.h"
#include "base/progress.h"

namespace skipstone {

struct Resources {
  int threads = 1;
  std::shared_ptr<MemoryBudget> memory = std::make_shared<MemoryBudget>(int64_t{1} << 30);
  std::filesystem::path temp_dir = std::filesystem::temp_directory_path();  // for spilled rows
  std::shared_ptr<Progress> progress = std::make_shared<Progress>();
};

// Calls task(0) .. task(count - 1), starting them in order, on up to `threads` threads, the caller's among
// them. After a task throws no more are started, and the first exception is rethrown once all have ended.
void parallel_for(int threads, size_t count, const std::function<void(size_t)>& task);

}  // namespace skipstone
