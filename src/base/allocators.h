// Memory that has been freed stays resident for a while, since allocators keep it for the next request. That
// is quickest, but under a small limit it can be as much again as what is in use.
#pragma once

#include "base/memory_budget.h"

namespace skipstone {

// Call this after freeing large buffers. If the process has outgrown the memory limit that `budget` is half
// of, the allocators hand what is free back to the system. Otherwise it costs microseconds.
void trim_allocators(const MemoryBudget& budget);

}  // namespace skipstone
