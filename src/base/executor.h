// The threads of one open warehouse, and the one way to hand them work. Thread-safe.
//
// Work is handed over in a TaskGroup. Whoever waits for a group runs its unstarted tasks there and then, so
// work never stalls for lack of a thread, and a task may wait for a group of its own. It follows that tasks
// must not count on running at the same time as each other.
#pragma once

#include <cstddef>
#include <functional>
#include <memory>

namespace arrow::internal {
class ThreadPool;
}

namespace skipstone {

// How many requests to servers a warehouse has under way at most.
constexpr int kConcurrentRequests = 64;

// Threads start when they are first needed.
class Executor {
 public:
  // Work that computes gets a thread for each core. Work that mostly waits for a server gets many more.
  enum class Lane { kCompute, kRequests };

  Executor();
  ~Executor();

  void set_compute_threads(int threads);

 private:
  friend class TaskGroup;

  std::shared_ptr<arrow::internal::ThreadPool> compute_;
  std::shared_ptr<arrow::internal::ThreadPool> requests_;
};

// The share of an executor that one piece of work may take. Cheap to copy.
struct Workers {
  std::shared_ptr<Executor> executor;  // may be null for one thread
  int threads = 1;                     // at most, the caller's among them
  Executor::Lane lane = Executor::Lane::kCompute;

  Workers with_threads(int count) const { return {executor, count, lane}; }
};

// Tasks that run beside their owner, oldest first. Thread-safe.
//
// When more than two tasks wait for each helping thread, run() does the oldest itself. So the backlog is
// bounded, and nobody waits for room. Once a task has thrown, no more are started, and both run() and wait()
// throw its exception. Destruction drops the tasks that have not begun, and waits for those that have.
class TaskGroup {
 public:
  explicit TaskGroup(Workers workers);
  TaskGroup(Workers workers, std::function<void()> first_task);
  TaskGroup(TaskGroup&& other) noexcept = default;
  ~TaskGroup();

  void run(std::function<void()> task);
  void wait() const;

 private:
  struct State;

  Workers workers_;
  std::shared_ptr<State> state_;
};

// Calls task(0) .. task(count - 1), starting them in order. After a task throws no more are started, and the
// first exception is rethrown once all have ended.
void parallel_for(const Workers& workers, size_t count, const std::function<void(size_t)>& task);

}  // namespace skipstone
