// How far a long operation has come, and the request to stop it. Thread-safe: workers advance it, while
// another thread draws it. cancel() may be called from a signal handler.
#pragma once

#include <atomic>
#include <cstdint>
#include <mutex>
#include <string>

#include "skipstone/error.h"

namespace skipstone {

class Progress {
 public:
  struct State {
    std::string phase;  // empty when nothing is under way
    int64_t done = 0;
    int64_t total = 0;  // 0 when unknown
  };

  void begin(std::string phase, int64_t total) {
    const std::scoped_lock lock(mutex_);
    phase_ = std::move(phase);
    total_ = total;
    done_ = 0;
  }
  // Also the point at which cancelled work stops.
  void advance(int64_t amount) {
    done_ += amount;
    throw_if_cancelled();
  }
  State state() const {
    const std::scoped_lock lock(mutex_);
    return {phase_, done_, total_};
  }

  void cancel() { cancelled_ = true; }
  void throw_if_cancelled() const {
    if (cancelled_) throw Error(ErrorKind::kCancelled, "Interrupted");
  }
  void reset() {
    begin({}, 0);
    cancelled_ = false;
  }

 private:
  mutable std::mutex mutex_;
  std::string phase_;
  int64_t total_ = 0;
  std::atomic<int64_t> done_ = 0;
  std::atomic<bool> cancelled_ = false;
};

}  // namespace skipstone
