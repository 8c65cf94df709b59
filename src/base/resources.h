// What one operation may use of the machine. Cheap to copy; copies share the budget, the progress and the
// executor.
#pragma once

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

  Workers workers() const { return {executor, threads}; }
};

}  // namespace skipstone
