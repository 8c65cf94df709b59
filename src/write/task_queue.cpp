#include "write/task_queue.h"

#include <utility>

namespace skipstone::write {

TaskQueue::~TaskQueue() {
  {
    const std::scoped_lock lock(mutex_);
    stopping_ = true;
  }
  changed_.notify_all();
  for (std::thread& worker : workers_) worker.join();
}

void TaskQueue::run(std::function<void()> task) {
  std::unique_lock lock(mutex_);
  if (failure_) std::rethrow_exception(failure_);
  if (stopping_) return;
  backlog_.push_back(std::move(task));
  if (backlog_.size() > 2 * max_workers_) {
    run_oldest(lock);
    if (failure_) std::rethrow_exception(failure_);
    return;
  }
  if (workers_.size() < max_workers_) workers_.emplace_back([this] { work(); });
  changed_.notify_all();
}

void TaskQueue::wait() {
  std::unique_lock lock(mutex_);
  while (!backlog_.empty() || running_ > 0) {
    if (backlog_.empty()) {
      changed_.wait(lock);
      continue;
    }
    run_oldest(lock);
  }
  if (failure_) std::rethrow_exception(failure_);
}

void TaskQueue::work() {
  std::unique_lock lock(mutex_);
  while (true) {
    changed_.wait(lock, [&] { return stopping_ || !backlog_.empty(); });
    if (stopping_) return;
    run_oldest(lock);
  }
}

void TaskQueue::run_oldest(std::unique_lock<std::mutex>& lock) {
  std::function<void()> task = std::move(backlog_.front());
  backlog_.pop_front();
  if (failure_) return;
  ++running_;
  lock.unlock();
  std::exception_ptr failure;
  try {
    std::exchange(task, nullptr)();
  } catch (...) {
    failure = std::current_exception();
  }
  lock.lock();
  if (!failure_) failure_ = failure;
  --running_;
  changed_.notify_all();
}

}  // namespace skipstone::write
