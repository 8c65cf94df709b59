#include "base/resources.h"

namespace skipstone {

Resources Resources::divided_among(size_t parts) const {
  const int at_once = static_cast<int>(std::clamp<size_t>(parts, 1, std::max(threads, 1)));
  Resources each = *this;
  each.threads = std::max(threads / at_once, 1);
  each.sharers = sharers * at_once;
  return each;
}

int threads_within(int64_t memory_limit, int wanted) {
  constexpr int64_t kBytesOfThread = int64_t{96} << 20;
  return static_cast<int>(std::clamp<int64_t>(memory_limit / kBytesOfThread, 1, std::max(wanted, 1)));
}

ReservedThreads::ReservedThreads(const Resources& resources, int64_t bytes_each)
    : reservation_(resources.memory) {
  int count = 0;
  while (count < resources.threads && reservation_.try_grow(bytes_each)) ++count;
  workers_ = resources.workers().with_threads(std::max(count, 1));
}

}  // namespace skipstone
