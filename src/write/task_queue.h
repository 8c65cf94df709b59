// Lets a thread that produces work keep the other cores busy with it. Thread-safe.
//
// When the workers have enough, run() does the oldest task itself. So the backlog is bounded, nobody ever
// waits for room, and a task may add tasks. Workers start on demand. Tasks not yet begun are dropped on
// destruction.
#pragma once

#include <condition_variable>
#include <deque>
#include <exception>
#include <functional>
#include <mutex>
#include <thread>
#include <vector>

namespace skipstone::write {

class TaskQueue {
 public:
  explicit TaskQueue(int workers) : max_workers_(std::max(workers, 0)) {}
  TaskQueue(const TaskQueue&) = delete;
  TaskQueue& operator=(const TaskQueue&) = delete;
  ~TaskQueue();

  // Once any task has thrown, both of these throw its exception.
  void run(std::function<void()> task);
  void wait();  // helps until no task is left

 private:
  void work();
  void run_oldest(std::unique_lock<std::mutex>& lock);

  size_t max_workers_;
  std::mutex mutex_;
  std::condition_variable changed_;
  std::deque<std::function<void()>> backlog_;
  int running_ = 0;
  bool stopping_ = false;
  std::exception_ptr failure_;
  std::vector<std::thread> workers_;
};

}  // namespace skipstone::write
