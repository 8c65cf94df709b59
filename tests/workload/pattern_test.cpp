#include "workload/pattern.h"

#include <gtest/gtest.h>

#include <random>

namespace skipstone::workload {
namespace {

using iceberg::TypeId;
using prune::Predicate;
using prune::ValueSet;

constexpr int kMail = 1;
constexpr int kAmount = 2;
constexpr int kTime = 3;
constexpr int64_t kDay = int64_t{86400} * 1'000'000;

iceberg::Schema schema() {
  return {.fields = {{.id = kMail, .name = "mail", .type = {TypeId::kString}},
                     {.id = kAmount, .name = "amount", .type = {TypeId::kLong}},
                     {.id = kTime, .name = "time", .type = {TypeId::kTimestamp}}}};
}

// 50 addresses, skewed amounts, and times in `days` from day `first_day`.
Distributions draw(int seed, int64_t first_day = 20000, int64_t days = 365) {
  std::mt19937_64 random(seed);
  Distributions values;
  for (int row = 0; row < 8000; ++row) {
    values[kMail].push_back(Value::bytes(fmt::format("user{}@example.com", random() % 50)));
    values[kAmount].push_back(Value::integer(static_cast<int64_t>(random() % 3000 * (random() % 3000))));
    values[kTime].push_back(
        Value::integer(first_day * kDay + static_cast<int64_t>(random() % (days * kDay))));
  }
  for (auto& [field_id, each] : values) std::ranges::sort(each, std::less());
  return values;
}

Predicate time_from(int64_t day) {
  return Predicate::column(kTime, ValueSet::at_least(Value::integer(day * kDay)));
}

Workload queries() {
  return {{Predicate::column(kMail, ValueSet::equal_to(Value::bytes("user37@example.com"))), 3},
          {Predicate::column(kAmount, ValueSet::between(Value::integer(1234567), Value::integer(2345678)))},
          {Predicate::column(kAmount, ValueSet::at_least(Value::integer(7654321)), true)},
          {time_from(20358)},
          {Predicate::column(
              kTime, ValueSet::between(Value::integer(20100 * kDay), Value::integer(20107 * kDay - 1)))}};
}

double share_passing(const Predicate& leaf, const Distributions& values) {
  const std::vector<Value>& column = values.at(leaf.field_id);
  const auto passing =
      std::ranges::count_if(column, [&](const Value& each) { return leaf.values.contains(each); });
  return static_cast<double>(passing) / static_cast<double>(column.size());
}

TEST(Patterns, HoldNoConstantAndAreReadBack) {
  for (const Distributions& values : {draw(1), Distributions()}) {
    const Patterns patterns = patterns_of(queries(), schema(), values);
    const std::string text = to_json(patterns).dump();
    for (const char* constant : {"user", "1234567", "2345678", "7654321", "1758931200", "1736640000"})
      EXPECT_EQ(text.find(constant), std::string::npos) << text;
    EXPECT_EQ(patterns_from_json(nlohmann::json::parse(text), {kMail, kAmount, kTime}), patterns);
  }
}

TEST(Patterns, SelectTheSameShareOfAnotherSample) {
  const Workload asked = queries();
  const Distributions other = draw(2);
  const Workload again = instantiate(patterns_of(asked, schema(), draw(1)), other);
  ASSERT_EQ(again.size(), asked.size());
  for (size_t i = 0; i < asked.size(); ++i) {
    const double share = share_passing(asked[i].filter, other);
    EXPECT_NEAR(share_passing(again[i].filter, other), share, 0.005 + share / 10) << i;
    EXPECT_EQ(again[i].filter.matches_null, asked[i].filter.matches_null);
  }
  EXPECT_EQ(again[3], asked[3]);
}

TEST(Patterns, AWindowKeepsItsLengthOnNewerRows) {
  const Patterns last_week = patterns_of({{time_from(20358)}}, schema(), draw(1));
  EXPECT_EQ(instantiate(last_week, draw(2, 20400, 2)).at(0).filter, time_from(20395));
}

TEST(Patterns, ResembleThoseFromAnotherSampleButNotThoseOfOtherQueries) {
  const Patterns patterns = patterns_of(queries(), schema(), draw(1));
  EXPECT_TRUE(resemble(patterns, patterns_of(queries(), schema(), draw(2))));
  Workload moved = queries();
  moved[2].filter = Predicate::column(kAmount, ValueSet::at_least(Value::integer(5)), true);
  EXPECT_FALSE(resemble(patterns, patterns_of(moved, schema(), draw(1))));
}

TEST(Patterns, ADroppedColumnLeavesTheRestOfItsQuery) {
  const Workload both = {{Predicate::all_of({queries()[0].filter, time_from(20358)})}};
  const Patterns left = patterns_from_json(to_json(patterns_of(both, schema(), draw(1))), {kTime});
  EXPECT_EQ(instantiate(left, draw(1)).at(0).filter, time_from(20358));
}

}  // namespace
}  // namespace skipstone::workload
