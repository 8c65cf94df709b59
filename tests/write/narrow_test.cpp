#include "write/narrow.h"

#include <gmock/gmock.h>

#include "base/error.h"

namespace skipstone::write {
namespace {

const auto kSchema =
    arrow::schema({arrow::field("n", arrow::int64()), arrow::field("d", arrow::decimal128(18, 2)),
                   arrow::field("s", arrow::utf8())});

// Has both `least` and its complement, and `strings` distinct strings. A slice, so that arrays have an
// offset.
Batch rows_of(int64_t least, int strings, bool has_nulls) {
  const auto builder = check(arrow::RecordBatchBuilder::Make(kSchema, arrow::default_memory_pool()));
  for (int row = 0; row < 603; ++row) {
    if (has_nulls && row % 7 == 0) {
      for (int column = 0; column < 3; ++column) check(builder->GetField(column)->AppendNull());
      continue;
    }
    const int64_t number = row % 2 == 0 ? least : ~least;
    check(builder->GetFieldAs<arrow::Int64Builder>(0)->Append(number));
    check(builder->GetFieldAs<arrow::Decimal128Builder>(1)->Append(arrow::Decimal128(number / 16)));
    check(builder->GetFieldAs<arrow::StringBuilder>(2)->Append(std::string(row % strings % 50, 'x') +
                                                               std::to_string(row % strings)));
  }
  return check(builder->Flush())->Slice(3);
}

TEST(Narrower, TakesTheFewestBytesThatHoldTheValues) {
  const std::pair<int64_t, int> widths[] = {{-128, 1},          {-129, 2},      {INT16_MIN, 2},
                                            {INT16_MIN - 1, 4}, {INT32_MIN, 4}, {int64_t{INT32_MIN} - 1, 8}};
  for (const auto& [least, width] : widths) {
    EXPECT_EQ(Narrower(kSchema).narrowed(rows_of(least, 1, false))->column(0)->type()->byte_width(), width);
  }
  EXPECT_EQ(Narrower(kSchema).narrowed(rows_of(0, 256, false))->column(2)->type(), arrow::uint8());
  EXPECT_EQ(Narrower(kSchema).narrowed(rows_of(0, 257, false))->column(2)->type(), arrow::utf8());
}

TEST(Narrower, StretchesOfAnyMixOfWidthsComeBackAsTheyWere) {
  for (int seed = 0; seed < 100; ++seed) {
    std::mt19937 random(seed);
    Narrower narrower(kSchema);
    std::vector<Stretch> stretches;
    arrow::RecordBatchVector expected;
    for (int i = 0; i <= seed % 4; ++i) {
      const Batch batch = rows_of(INT64_MIN >> random() % 64, 1 + random() % 320, random() % 2 == 0);
      stretches.push_back({random() % 4 == 0 ? batch : narrower.narrowed(batch), int64_t(random() % 300),
                           int64_t(1 + random() % 300)});
      expected.push_back(batch->Slice(stretches.back().offset, stretches.back().rows));
    }
    const Batch narrow = narrower.joined_narrow(stretches);
    for (const Batch& wide :
         {narrower.joined(stretches), narrower.joined({{{narrow, 0, narrow->num_rows()}}})}) {
      check(wide->ValidateFull());
      ASSERT_TRUE(wide->Equals(*concatenate(expected))) << "seed " << seed;
    }
  }
}

}  // namespace
}  // namespace skipstone::write
