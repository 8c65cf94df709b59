#include "base/lru_cache.h"
#include "base/resources.h"
#include "base/text.h"
#include "base/value.h"
#include "support/errors.h"

namespace skipstone {
namespace {

using testing::fails_with;

TEST(Value, OrdersRealsAsSqlDoes) {
  EXPECT_EQ(Value::real(-0.0), Value::real(0.0));
  EXPECT_EQ(Value::real(-0.0).hash(), Value::real(0.0).hash());
  EXPECT_EQ(Value::real(NAN), Value::real(-NAN));
  EXPECT_EQ(Value::real(NAN).hash(), Value::real(-NAN).hash());
  EXPECT_GT(Value::real(-NAN), Value::real(INFINITY));
  EXPECT_LT(Value(), Value::real(-INFINITY));
}

TEST(Value, OrdersBytesUnsigned) { EXPECT_LT(Value::bytes("apple"), Value::bytes("Åsa")); }

TEST(Text, ParsesSizesAsPeopleTypeThem) {
  EXPECT_EQ(parse_byte_size("4096"), 4096);
  EXPECT_EQ(parse_byte_size("256MB"), 256 << 20);
  EXPECT_EQ(parse_byte_size(" 1.5 gib "), 3 << 29);
  EXPECT_EQ(parse_byte_size("2k"), 2048);
  for (const char* wrong : {"", "MB", "-1", "3 parsecs", "nan", "1e30", "1,5GB"}) {
    EXPECT_THAT([&] { parse_byte_size(wrong); }, fails_with(ErrorKind::kInvalidInput, "not a size")) << wrong;
  }
  EXPECT_EQ(format_byte_size(3 << 29), "1.5 GB");
}

TEST(Text, DoublesQuotes) {
  EXPECT_EQ(quote_identifier("a\"b"), "\"a\"\"b\"");
  EXPECT_EQ(quote_string("it's"), "'it''s'");
}

TEST(LruCache, EvictsTheLeastRecentlyUsed) {
  LruCache<int> cache(2);
  cache.insert("a", std::make_shared<int>(1), 1);
  cache.insert("b", std::make_shared<int>(2), 1);
  EXPECT_EQ(*cache.find("a"), 1);
  cache.insert("c", std::make_shared<int>(3), 1);
  EXPECT_EQ(cache.find("b"), nullptr);
  EXPECT_NE(cache.find("a"), nullptr);
}

TEST(MemoryBudget, RefusesPastItsLimitUntilReleased) {
  const auto budget = std::make_shared<MemoryBudget>(10);
  MemoryReservation second(budget);
  {
    MemoryReservation first(budget);
    EXPECT_TRUE(first.try_grow(8));
    EXPECT_FALSE(second.try_grow(3));
  }
  EXPECT_TRUE(second.try_grow(10));
}

}  // namespace
}  // namespace skipstone
