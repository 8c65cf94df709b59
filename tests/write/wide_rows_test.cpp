// Rows that are large, or uneven, under a small memory budget.
#include <ranges>

#include "iceberg/types/arrow_schema.h"
#include "write/row_store.h"
#include "write/sample.h"
#include "write/table_writer.h"
#include "write/written.h"

namespace skipstone::write {
namespace {

const iceberg::Schema kTexts{.fields = {{.id = 1, .name = "text", .type = {iceberg::TypeId::kString}}}};

Batch texts(int64_t rows, const std::function<std::string(int64_t)>& text_of) {
  arrow::StringBuilder builder;
  for (int64_t row = 0; row < rows; ++row) check(builder.Append(text_of(row)));
  return arrow::RecordBatch::Make(iceberg::to_arrow(kTexts), rows, {check(builder.Finish())});
}

Resources small_resources(const testing::TempDir& dir) {
  return {.threads = 2, .memory = std::make_shared<MemoryBudget>(8 << 20), .temp_dir = dir.path()};
}

TEST(Batches, ASliceOfNestedColumnsCountsOnlyItsOwnBytesAndValues) {
  const auto words = texts(6, [](int64_t row) { return std::string(row * 100, 'x'); })->column(0);
  const arrow::Int32Array offsets(4, arrow::Buffer::FromVector<int32_t>({0, 1, 2, 6}));
  const auto lists = check(arrow::ListArray::FromArrays(offsets, *words));
  const auto structs = check(arrow::StructArray::Make({lists}, std::vector<std::string>{"words"}));
  const Batch last =
      arrow::RecordBatch::Make(arrow::schema({arrow::field("s", structs->type())}), 3, {structs})->Slice(2);
  EXPECT_EQ(bytes_of(*last), 4 + (4 * 4) + 200 + 300 + 400 + 500);
  EXPECT_EQ(most_values(*last), 4);
}

TEST(RowStore, KnowsWhichBinGotTheLongStrings) {
  const testing::TempDir dir;
  const Batch batch = texts(1000, [](int64_t row) { return std::string(row < 10 ? 10000 : 1, 'x'); });
  RowStore store(batch->schema(), small_resources(dir));
  const RowStore::Bin first = store.add_bins(2);
  store.add(batch, bytes_of(*batch), std::vector<RowStore::Slice>{{first, 0, 10}, {first + 1, 10, 990}});
  EXPECT_EQ(store.take(first).bytes, 10 * 10004);
  EXPECT_EQ(store.take(first + 1).bytes, 990 * 5);
}

TEST(SampleCollector, StaysWithinItsBytesAndKeepsTheSameRowsInAnyOrder) {
  const auto collect = [](auto parts) {
    SampleCollector collector(200000);
    for (const int part : parts) {
      collector.add(100 * part,
                    texts(100, [&](int64_t row) { return fmt::format("{:1000}", (100 * part) + row); }));
    }
    EXPECT_EQ(collector.rows_added(), 2000);
    return collector.finish();
  };
  const Batch sample = collect(std::views::iota(0, 20));
  EXPECT_LE(bytes_of(*sample), 200000);
  EXPECT_GT(bytes_of(*sample), 70000);
  EXPECT_TRUE(sample->Equals(*collect(std::views::iota(0, 20) | std::views::reverse)));
}

TEST(WideRows, StringsThatDifferOnlyAtTheirEndsAreSortedExactly) {
  constexpr int64_t kRows = 1009;
  const auto text_of = [](int64_t number) { return fmt::format("{:x>30000}", 10000 + number); };
  const testing::TempDir dir;
  Target target = target_in(dir, kTexts);
  target.sort_order = {1, {{.source_id = 1}}};
  TableWriter writer(target, small_resources(dir));
  writer.write(texts(kRows, [&](int64_t row) { return text_of(row * 389 % kRows); }));
  const auto files = writer.finish();
  ASSERT_EQ(files.size(), 1);
  EXPECT_EQ(files[0].sort_order_id, 1);
  EXPECT_GE(files[0].split_offsets.size(), 8);
  EXPECT_TRUE(read_back(files[0].path, kTexts)->Equals(*texts(kRows, text_of)));
}

TEST(WideRows, AFileEndsBeforeItsFooterOutgrowsTheBudget) {
  constexpr int kColumns = 1000;
  constexpr int64_t kRows = 20;
  iceberg::Schema schema;
  for (int id = 1; id <= kColumns; ++id) schema.fields.push_back({.id = id, .name = fmt::format("c{}", id)});
  const testing::TempDir dir;
  const Resources resources = small_resources(dir);
  // One row to a row group.
  TableWriter writer(target_in(dir, schema, {{"write.parquet.row-group-size-bytes", "8000"}}), resources);
  writer.write(arrow::RecordBatch::Make(
      iceberg::to_arrow(schema), kRows,
      arrow::ArrayVector(kColumns, iceberg::repeat_value(Value::integer(7), {}, kRows))));
  int64_t rows = 0;
  for (const iceberg::DataFile& file : writer.finish()) {
    EXPECT_LE(file.split_offsets.size(), 8);
    EXPECT_EQ(file.split_offsets.size(), file.record_count);
    rows += file.record_count;
  }
  EXPECT_EQ(rows, kRows);
}

}  // namespace
}  // namespace skipstone::write
