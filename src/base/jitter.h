// Waits before a retry. They are random, so that clients that failed together do not come back together.
#pragma once

#include <cstdint>
#include <random>

namespace skipstone {

// From half of `most` to all of it.
inline int64_t jittered(int64_t most) {
  std::random_device device;
  return std::uniform_int_distribution<int64_t>(most / 2, most)(device);
}

}  // namespace skipstone
