#include "base/resources.h"

namespace skipstone {
namespace {

TEST(Resources, WorkThatRunsSideBySideSharesThreadsAndMemory) {
  const Resources whole{.threads = 8, .memory = std::make_shared<MemoryBudget>(800)};
  for (const size_t parts : {1, 2, 4, 8, 100}) EXPECT_EQ(whole.divided_among(parts).thread_memory(), 100);
  EXPECT_EQ(whole.divided_among(2).threads, 4);
  EXPECT_EQ(whole.divided_among(100).memory_share(), 100);
}

TEST(Resources, FewerThreadsRunUnderASmallLimit) {
  EXPECT_EQ(threads_within(int64_t{64} << 30, 32), 32);
  EXPECT_EQ(threads_within(int64_t{256} << 20, 32), 2);
  EXPECT_EQ(threads_within(1, 32), 1);
}

TEST(ReservedThreads, AreAsManyAsTheBudgetStillHasRoomFor) {
  const Resources resources{.threads = 8, .memory = std::make_shared<MemoryBudget>(100)};
  {
    const ReservedThreads first(resources, 30);
    EXPECT_EQ(first.count(), 3);
    EXPECT_EQ(ReservedThreads(resources, 30).count(), 1);
    EXPECT_EQ(resources.memory->used(), 90);
  }
  EXPECT_EQ(ReservedThreads(resources, 1).count(), 8);
}

}  // namespace
}  // namespace skipstone
