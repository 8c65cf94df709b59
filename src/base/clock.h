// The time of day, as Iceberg's metadata records it.
#pragma once

#include <chrono>
#include <cstdint>

namespace skipstone {

// Milliseconds since 1970 in UTC.
inline int64_t now_ms() {
  using namespace std::chrono;
  return duration_cast<milliseconds>(system_clock::now().time_since_epoch()).count();
}

}  // namespace skipstone
