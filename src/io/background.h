// Work that mostly waits for a server, done on a shared pool of threads while its owner goes on.
//
// Whoever waits for work that has not begun does it there and then, so such work may wait for more of it.
// Destruction calls off work that has not begun, and waits for work that has.
#pragma once

#include <functional>
#include <memory>
#include <string_view>

namespace skipstone::io {

// How many requests a process has under way at most.
constexpr int kConcurrentRequests = 64;

// How many threads should share work on files like this one: more than there are cores, if it is remote.
int threads_for(std::string_view location, int threads);

class Background {
 public:
  explicit Background(std::function<void()> work);
  Background(Background&& other) noexcept = default;
  ~Background();

  void wait() const;  // throws what the work threw; thread-safe

 private:
  struct State;
  std::shared_ptr<State> state_;
};

}  // namespace skipstone::io
