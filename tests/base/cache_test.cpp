#include "base/cache.h"

namespace skipstone {
namespace {

void insert(Cache& cache, std::string_view key, int64_t bytes) {
  cache.insert(key, std::make_shared<const int64_t>(bytes), bytes);
}

TEST(Cache, KeepsTypesApart) {
  Cache cache;
  insert(cache, "a", 7);
  EXPECT_EQ(cache.find<std::string>("a"), nullptr);
  EXPECT_EQ(*cache.find<int64_t>("a"), 7);
}

TEST(Cache, TakesAtMostAQuarterOfItsBudgetAndGivesItBack) {
  const auto budget = std::make_shared<MemoryBudget>(400);
  Cache cache;
  cache.draw_on(budget);
  for (const char* key : {"a", "b", "c"}) insert(cache, key, 40);
  EXPECT_EQ(cache.find<int64_t>("a"), nullptr);
  EXPECT_EQ(budget->used(), 80);
  cache.draw_on(nullptr);
  EXPECT_EQ(budget->used(), 0);
}

TEST(Cache, MakesRoomWithinItselfWhenTheBudgetIsSpent) {
  const auto budget = std::make_shared<MemoryBudget>(400);
  Cache cache;
  cache.draw_on(budget);
  insert(cache, "old", 40);
  MemoryReservation rest(budget);
  ASSERT_TRUE(rest.try_grow(360));
  insert(cache, "new", 30);
  EXPECT_EQ(cache.find<int64_t>("old"), nullptr);
  EXPECT_NE(cache.find<int64_t>("new"), nullptr);
  EXPECT_EQ(budget->used(), 390);
}

TEST(Cache, GivesWayToAReservationOldestFirst) {
  const auto budget = std::make_shared<MemoryBudget>(400);
  Cache cache;
  cache.draw_on(budget);
  for (const char* key : {"old", "new"}) insert(cache, key, 40);
  MemoryReservation rows(budget);
  EXPECT_TRUE(rows.try_grow(320));
  EXPECT_TRUE(rows.try_grow(30));
  EXPECT_EQ(cache.find<int64_t>("old"), nullptr);
  EXPECT_NE(cache.find<int64_t>("new"), nullptr);
  EXPECT_TRUE(rows.try_grow(50));
  EXPECT_EQ(budget->used(), 400);
}

TEST(Cache, DropsOnlyTheObjectThatHasOutgrownIt) {
  const auto budget = std::make_shared<MemoryBudget>(400);
  Cache cache;
  cache.draw_on(budget);
  for (const char* key : {"small", "growing"}) insert(cache, key, 40);
  insert(cache, "growing", 101);
  EXPECT_EQ(cache.find<int64_t>("growing"), nullptr);
  EXPECT_NE(cache.find<int64_t>("small"), nullptr);
  EXPECT_EQ(budget->used(), 40);
}

}  // namespace
}  // namespace skipstone
