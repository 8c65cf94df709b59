#include "io/background.h"

#include <arrow/util/thread_pool.h>

#include <mutex>

#include "base/error.h"
#include "io/location.h"

namespace skipstone::io {

int threads_for(std::string_view location, int threads) {
  return is_local(location) ? threads : std::max(threads, kConcurrentRequests / 2);
}

struct Background::State {
  std::mutex mutex;  // held while the work runs
  std::function<void()> work;
  std::exception_ptr failure;

  void run_once() {
    const std::scoped_lock lock(mutex);
    try {
      if (work) std::exchange(work, nullptr)();
    } catch (...) {
      failure = std::current_exception();
    }
  }
};

Background::Background(std::function<void()> work) : state_(std::make_shared<State>()) {
  static const auto* pool =
      new std::shared_ptr(check(arrow::internal::ThreadPool::MakeEternal(kConcurrentRequests)));
  state_->work = std::move(work);
  check((*pool)->Spawn([state = state_] { state->run_once(); }));
}

Background::~Background() {
  if (!state_) return;
  const std::scoped_lock lock(state_->mutex);
  state_->work = nullptr;
}

void Background::wait() const {
  state_->run_once();
  if (state_->failure) std::rethrow_exception(state_->failure);
}

}  // namespace skipstone::io
