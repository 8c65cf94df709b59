#include "base/allocators.h"

#include <arrow/memory_pool.h>
#include <arrow/util/io_util.h>
#include <malloc.h>

namespace skipstone {

void trim_allocators(const MemoryBudget& budget) {
  if (arrow::internal::GetCurrentRSS() / 2 <= budget.limit()) return;
  arrow::default_memory_pool()->ReleaseUnused();
  malloc_trim(0);
}

}  // namespace skipstone
