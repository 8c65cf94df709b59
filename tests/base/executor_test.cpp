#include "base/executor.h"

#include <future>

#include "base/progress.h"
#include "support/errors.h"

namespace skipstone {
namespace {

using namespace std::chrono_literals;
using testing::fails_with;

Workers workers_of(int threads, int pool_threads) {
  auto executor = std::make_shared<Executor>();
  executor->set_compute_threads(pool_threads);
  return {std::move(executor), threads};
}

TEST(ParallelFor, RunsEachTaskOnceAndPassesOnAFailure) {
  const Workers workers = workers_of(4, 4);
  std::vector<int> runs(100);
  parallel_for(workers, runs.size(), [&](size_t task) { ++runs[task]; });
  EXPECT_THAT(runs, ::testing::Each(1));
  Progress progress;
  progress.cancel();
  EXPECT_THAT([&] { parallel_for(workers, 100, [&](size_t) { progress.advance(1); }); },
              fails_with(ErrorKind::kCancelled, "Interrupted"));
}

TEST(ParallelFor, NestsOnAPoolOfOneThread) {
  const Workers workers = workers_of(8, 1);
  std::atomic<int> runs = 0;
  parallel_for(workers, 20, [&](size_t) { parallel_for(workers, 20, [&](size_t) { ++runs; }); });
  EXPECT_EQ(runs, 400);
}

TEST(ParallelFor, CallersShareThePoolsThreads) {
  const Workers workers = workers_of(16, 2);
  std::mutex mutex;
  std::set<std::thread::id> seen;
  const auto call = [&] {
    parallel_for(workers, 200, [&](size_t) {
      std::this_thread::sleep_for(50us);
      const std::scoped_lock lock(mutex);
      seen.insert(std::this_thread::get_id());
    });
  };
  std::jthread other(call);
  call();
  other.join();
  EXPECT_LE(seen.size(), 4);  // the pool's two, and the two callers
}

TEST(TaskGroup, RunsATaskWhileItsOwnerGoesOn) {
  std::promise<void> ran;
  const TaskGroup group(workers_of(2, 1), [&] { ran.set_value(); });
  EXPECT_EQ(ran.get_future().wait_for(30s), std::future_status::ready);
}

TEST(TaskGroup, DropsUnstartedTasksWhenDestroyed) {
  const Workers workers = workers_of(2, 1);
  std::promise<void> started;
  std::promise<void> released;
  const TaskGroup blocker(workers, [&] {
    started.set_value();
    released.get_future().wait_for(30s);
  });
  ASSERT_EQ(started.get_future().wait_for(30s), std::future_status::ready);
  bool ran = false;
  {
    const TaskGroup dropped(workers, [&] { ran = true; });
  }
  released.set_value();
  blocker.wait();
  EXPECT_FALSE(ran);
}

}  // namespace
}  // namespace skipstone
