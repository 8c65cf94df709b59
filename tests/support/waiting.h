// Waiting for other threads, always with a deadline.
#pragma once

#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <future>
#include <thread>

namespace skipstone::testing {

constexpr std::chrono::seconds kDeadline{60};

// Whether the condition came to hold in time.
template <typename Condition>
[[nodiscard]] bool eventually(const Condition& holds) {
  const auto end = std::chrono::steady_clock::now() + kDeadline;
  while (!holds()) {
    if (std::chrono::steady_clock::now() > end) return false;
    std::this_thread::sleep_for(std::chrono::microseconds(100));
  }
  return true;
}

// A thread that is stuck can be neither stopped nor left behind, so missing the deadline ends the program.
template <typename T>
T result_of(std::future<T>& work) {
  if (work.wait_for(kDeadline) != std::future_status::ready) {
    std::fputs("A thread of the test did not finish in time\n", stderr);
    std::abort();
  }
  return work.get();
}

}  // namespace skipstone::testing
