#include "advisor/clustering.h"

#include <gtest/gtest.h>

#include <random>

namespace skipstone::advisor {
namespace {

using prune::ColumnSummary;

ColumnSummary range(int64_t min, int64_t max) { return {Value::integer(min), Value::integer(max), 10, 0}; }

std::optional<double> depth_of(const std::vector<ColumnSummary>& blocks) {
  prune::ColumnIndex column(Value::Kind::kInteger);
  for (const ColumnSummary& block : blocks) column.append(block);
  return overlap_depth(column);
}

TEST(OverlapDepth, RunsFromOneToTheNumberOfBlocks) {
  EXPECT_EQ(depth_of({range(0, 5), range(5, 9), range(10, 10)}), 1);
  EXPECT_EQ(depth_of({range(0, 98), range(2, 99), range(1, 97)}), 3);
  EXPECT_EQ(depth_of({range(7, 7), range(7, 7)}), 2);
  EXPECT_EQ(depth_of({range(0, 3), range(4, 6), range(7, 9), range(0, 9)}), 2);
}

TEST(OverlapDepth, UnknownBoundsReachEverywhereAndNullsNowhere) {
  const ColumnSummary nulls = ColumnSummary::constant({}, 10);
  EXPECT_EQ(depth_of({{}, {}, {}}), 3);
  EXPECT_EQ(depth_of({range(0, 3), range(4, 6), {}}), 2);
  EXPECT_EQ(depth_of({range(0, 3), nulls, nulls}), 1);
  EXPECT_EQ(depth_of({nulls}), std::nullopt);
  EXPECT_EQ(depth_of({}), std::nullopt);
}

TEST(OverlapDepth, EqualsACountAtEveryValue) {
  std::mt19937 random(3);
  for (int trial = 0; trial < 100; ++trial) {
    std::vector<ColumnSummary> blocks(1 + random() % 12);
    for (ColumnSummary& block : blocks) {
      const auto min = static_cast<int64_t>(random() % 20);
      block =
          range(2 * min, 2 * (min + static_cast<int64_t>(random() % 6)));  // even, so that gaps hold values
    }
    const auto holds = [](const ColumnSummary& block, const Value& value) {
      return block.min == block.max ? value == block.min : block.min < value && value < block.max;
    };
    double sum = 0;
    for (const ColumnSummary& block : blocks) {
      int64_t deepest = 0;
      for (int64_t number = 0; number < 50; ++number) {
        const auto holds_number = [&](const ColumnSummary& other) {
          return holds(other, Value::integer(number));
        };
        if (holds_number(block)) deepest = std::max(deepest, std::ranges::count_if(blocks, holds_number));
      }
      sum += static_cast<double>(deepest);
    }
    EXPECT_DOUBLE_EQ(depth_of(blocks).value(), sum / static_cast<double>(blocks.size())) << trial;
  }
}

}  // namespace
}  // namespace skipstone::advisor
