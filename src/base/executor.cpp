#include "base/executor.h"

#include <arrow/util/thread_pool.h>

#include <algorithm>
#include <atomic>
#include <condition_variable>
#include <deque>
#include <exception>
#include <mutex>
#include <thread>
#include <utility>

#include "base/error.h"

namespace skipstone {

using arrow::internal::ThreadPool;

Executor::Executor()
    : compute_(check(ThreadPool::Make(std::max<int>(1, std::thread::hardware_concurrency())))),
      requests_(check(ThreadPool::Make(kConcurrentRequests))) {}

Executor::~Executor() = default;

void Executor::set_compute_threads(int threads) {
  if (threads != compute_->GetCapacity()) check(compute_->SetCapacity(threads));
}

// Shared with the helpers, since the pool may start one after its group has gone.
struct TaskGroup::State {
  std::mutex mutex;
  std::condition_variable changed;
  std::deque<std::function<void()>> backlog;
  int helpers = 0;  // asked of the pool, and not yet given back
  int running = 0;
  bool is_closed = false;
  std::exception_ptr failure;

  void help() {
    std::unique_lock lock(mutex);
    while (!backlog.empty()) run_oldest(lock);
    --helpers;
  }

  void run_oldest(std::unique_lock<std::mutex>& lock) {
    std::function<void()> task = std::move(backlog.front());
    backlog.pop_front();
    const bool is_wanted = !failure && !is_closed;
    ++running;
    lock.unlock();
    std::exception_ptr thrown;
    try {
      if (is_wanted) task();
    } catch (...) {
      thrown = std::current_exception();
    }
    task = nullptr;  // what it holds must be gone before its owner is told
    lock.lock();
    if (!failure) failure = std::move(thrown);
    --running;
    changed.notify_all();
  }

  void drain(std::unique_lock<std::mutex>& lock) {
    while (!backlog.empty() || running > 0) {
      if (backlog.empty()) {
        changed.wait(lock);
      } else {
        run_oldest(lock);
      }
    }
  }
};

TaskGroup::TaskGroup(Workers workers) : workers_(std::move(workers)), state_(std::make_shared<State>()) {}

TaskGroup::TaskGroup(Workers workers, std::function<void()> first_task) : TaskGroup(std::move(workers)) {
  run(std::move(first_task));
}

TaskGroup::~TaskGroup() {
  if (!state_) return;
  std::unique_lock lock(state_->mutex);
  state_->is_closed = true;
  state_->drain(lock);
  // A late helper must not be the one to destroy the exception, which the owner may still be handling.
  state_->failure = nullptr;
}

void TaskGroup::run(std::function<void()> task) {
  const int most_helpers = std::max(workers_.threads - 1, 0);
  std::unique_lock lock(state_->mutex);
  if (state_->failure) std::rethrow_exception(state_->failure);
  state_->backlog.push_back(std::move(task));
  if (std::ssize(state_->backlog) > 2 * most_helpers) {
    state_->run_oldest(lock);
    if (state_->failure) std::rethrow_exception(state_->failure);
    return;
  }
  state_->changed.notify_all();
  if (state_->helpers == most_helpers) return;
  const Executor& executor = *workers_.executor;
  ThreadPool& pool = workers_.lane == Executor::Lane::kCompute ? *executor.compute_ : *executor.requests_;
  check(pool.Spawn([state = state_] { state->help(); }));
  ++state_->helpers;
}

void TaskGroup::wait() const {
  std::unique_lock lock(state_->mutex);
  state_->drain(lock);
  if (state_->failure) std::rethrow_exception(state_->failure);
}

void parallel_for(const Workers& workers, size_t count, const std::function<void(size_t)>& task) {
  std::atomic<size_t> next = 0;
  const auto take_tasks = [&] {
    try {
      for (size_t index = next++; index < count; index = next++) task(index);
    } catch (...) {
      next = count;
      throw;
    }
  };
  const size_t threads = std::min<size_t>(std::max(workers.threads, 1), count);
  if (threads <= 1) return take_tasks();
  TaskGroup group(workers);
  for (size_t i = 0; i < threads; ++i) group.run(take_tasks);
  group.wait();
}

}  // namespace skipstone
