#include "write/table_writer.h"

#include <gmock/gmock.h>

#include <ranges>

#include "iceberg/types/arrow_schema.h"
#include "support/errors.h"
#include "write/run_tag.h"
#include "write/written.h"

namespace skipstone::write {
namespace {

using iceberg::DataFile;
using testing::fails_with;
using Column = std::vector<int64_t>;

constexpr int kId = 1;
constexpr int kKey = 2;
constexpr int kNoise = 3;

// A disk with room for only so many bytes.
class SmallDisk final : public io::Storage {
 public:
  explicit SmallDisk(int64_t room) : room_(room) {}

  std::shared_ptr<arrow::io::OutputStream> create(const std::string& location) override {
    return std::make_shared<Stream>(disk_->create(location), room_);
  }
  std::shared_ptr<arrow::io::RandomAccessFile> open(const std::string& location) override {
    return disk_->open(location);
  }
  void sync(const std::vector<std::string>& locations, const std::string& root) override {
    disk_->sync(locations, root);
  }
  void remove(const std::string& location) override { disk_->remove(location); }
  bool exists(const std::string& location) override { return disk_->exists(location); }
  std::vector<io::FileInfo> list(const std::string& folder) override { return disk_->list(folder); }

 private:
  struct Stream final : arrow::io::OutputStream {
    Stream(std::shared_ptr<arrow::io::OutputStream> file, std::atomic<int64_t>& room)
        : file(std::move(file)), room(room) {}
    arrow::Status Write(const void* data, int64_t size) override {
      return (room -= size) < 0 ? arrow::Status::IOError("No space left on device") : file->Write(data, size);
    }
    arrow::Result<int64_t> Tell() const override { return file->Tell(); }
    arrow::Status Close() override { return file->Close(); }
    bool closed() const override { return file->closed(); }

    std::shared_ptr<arrow::io::OutputStream> file;
    std::atomic<int64_t>& room;
  };

  std::shared_ptr<io::Storage> disk_ = io::make_storage();
  std::atomic<int64_t> room_;
};

int64_t scrambled(int64_t number) {
  uint64_t bits = number * 0x9E3779B97F4A7C15;
  bits = (bits ^ bits >> 31) * 0xBF58476D1CE4E5B9;
  return static_cast<int64_t>((bits ^ bits >> 29) >> 1);
}

class TableWriterTest : public ::testing::Test {
 protected:
  // Rows have ascending ids, and 8 bytes of noise that do not compress.
  Batch batch(int64_t first, int64_t rows) const {
    std::array<Column, 3> columns;
    for (int64_t id = first; id < first + rows; ++id) {
      columns[0].push_back(id);
      columns[1].push_back(key_of(id));
      columns[2].push_back(scrambled(-id));
    }
    arrow::ArrayVector arrays;
    for (Column& column : columns) {
      arrays.push_back(
          std::make_shared<arrow::Int64Array>(rows, arrow::Buffer::FromVector(std::move(column))));
    }
    return arrow::RecordBatch::Make(iceberg::to_arrow(target.schema), rows, arrays);
  }

  std::vector<DataFile> write(int64_t rows, int producers = 1) {
    constexpr int64_t kBatchRows = 5000;
    TableWriter writer(target, resources);
    parallel_for(resources.workers().with_threads(producers), (rows + kBatchRows - 1) / kBatchRows,
                 [&](size_t i) {
                   const int64_t first = static_cast<int64_t>(i) * kBatchRows;
                   writer.write(batch(first, std::min(kBatchRows, rows - first)));
                 });
    return writer.finish();
  }

  Column read(const std::vector<DataFile>& files, int field_id) const {
    Column values;
    for (const DataFile& file : files) {
      const Batch rows = read_back(file.path, target.schema);
      const int64_t* first = rows->column_data(field_id - 1)->GetValues<int64_t>(1);
      values.insert(values.end(), first, first + rows->num_rows());
    }
    return values;
  }

  static bool counts_up_to(const Column& ids, int64_t rows) {
    return std::ranges::equal(ids, std::views::iota(int64_t{0}, rows));
  }
  bool has_each_row_once(const std::vector<DataFile>& files, int64_t rows) const {
    std::vector<bool> seen(rows);
    int64_t files_rows = 0;
    for (const int64_t id : read(files, kId)) {
      seen.at(id) = true;
      ++files_rows;
    }
    return files_rows == rows && std::count(seen.begin(), seen.end(), true) == rows;
  }
  void partition_by_key() { target.spec.fields = {{.source_id = kKey, .field_id = 1000, .name = "key"}}; }
  void limit_memory(int64_t bytes) { resources.memory = std::make_shared<MemoryBudget>(bytes); }

  testing::TempDir dir;
  testing::TempDir spill_dir;
  Target target = target_in(dir, {.fields = {{.id = kId, .name = "id", .required = true},
                                             {.id = kKey, .name = "key"},
                                             {.id = kNoise, .name = "noise"}}});
  Resources resources{.threads = 3, .temp_dir = spill_dir / "spill"};
  std::function<int64_t(int64_t)> key_of = [](int64_t id) { return scrambled(id) % 1000; };
};

TEST_F(TableWriterTest, NoRowsMakeNoFile) {
  EXPECT_TRUE(write(0).empty());
  EXPECT_TRUE(std::filesystem::is_empty(dir.path()));
}

TEST_F(TableWriterTest, RowsKeepTheirOrder) {
  const auto files = write(400000);
  EXPECT_EQ(files.size(), 1);
  EXPECT_TRUE(counts_up_to(read(files, kId), 400000));
}

TEST_F(TableWriterTest, FilesHaveTheTargetSizeWhateverTheThreads) {
  constexpr int64_t kTarget = 600000;
  target.properties["write.target-file-size-bytes"] = std::to_string(kTarget);
  for (const int threads : {1, 8}) {
    resources.threads = threads;
    const auto files = write(450000, threads);
    EXPECT_TRUE(has_each_row_once(files, 450000));
    EXPECT_THAT(files.size(), ::testing::AnyOf(7, 8));
    for (size_t i = 0; i < files.size(); ++i) {
      // The last two share what is left when the rows end.
      EXPECT_GT(files[i].file_size, kTarget * (i + 2 < files.size() ? 0.9 : 0.5));
      EXPECT_LT(files[i].file_size, kTarget * 1.2);
    }
  }
}

TEST_F(TableWriterTest, FiveThousandSkewedPartitionsEachGetTheFilesThatTheirSizeCallsFor) {
  partition_by_key();
  key_of = [](int64_t id) { return id % 2 == 0 ? 0 : id / 2 % 5000; };
  target.properties["write.target-file-size-bytes"] = "600000";
  limit_memory(8 << 20);
  const auto files = write(400000, 4);

  EXPECT_TRUE(std::filesystem::exists(resources.temp_dir)) << "nothing was spilled";
  EXPECT_TRUE(std::filesystem::is_empty(resources.temp_dir));
  EXPECT_EQ(resources.memory->used(), 0);
  ASSERT_EQ(files.size(), 3 + 4999);
  for (size_t i = 3; i < files.size(); ++i) {
    ASSERT_EQ(files[i].partition.at(0).as_integer(), i - 2);
    ASSERT_EQ(files[i].record_count, 40);
    ASSERT_EQ(files[i].metrics.at(kKey).lower_bound, files[i].metrics.at(kKey).upper_bound);
  }
  EXPECT_EQ(files[0].record_count + files[1].record_count + files[2].record_count, 200040);
}

TEST_F(TableWriterTest, ASortOrderIsExactAndStableAcrossFilesAlsoWhenRowsAreSpilled) {
  target.sort_order = {1, {{.source_id = kKey, .descending = true}}};
  target.properties["write.target-file-size-bytes"] = "1000000";
  for (const int64_t memory : {8 << 20, 1 << 30}) {
    limit_memory(memory);
    const auto files = write(400000);
    const Column keys = read(files, kKey);
    const Column ids = read(files, kId);
    EXPECT_GT(files.size(), 2);
    EXPECT_EQ(files[0].sort_order_id, 1);
    ASSERT_EQ(ids.size(), 400000);
    for (size_t i = 1; i < ids.size(); ++i) {
      if (keys[i - 1] < keys[i] || (keys[i - 1] == keys[i] && ids[i - 1] >= ids[i]))
        FAIL() << "out of order at " << i;
    }
  }
}

TEST_F(TableWriterTest, MoreEqualKeysThanFitInMemoryAreAllWritten) {
  target.sort_order = {1, {{.source_id = kKey}}};
  key_of = [](int64_t id) { return id % 50 == 0 ? scrambled(id) % 100 : 50; };
  limit_memory(8 << 20);
  const auto files = write(400000);
  EXPECT_TRUE(has_each_row_once(files, 400000));
  EXPECT_TRUE(std::ranges::is_sorted(read(files, kKey)));
}

TEST_F(TableWriterTest, OnlyPartitionsWithManyRowsGoThroughTheKeptLayout) {
  partition_by_key();
  key_of = [](int64_t id) { return id < 100 ? 1 : 2; };
  const layout::LayoutSpec kept{.columns = {{.source_id = kNoise}}};
  target.properties[layout::kLayoutProperty] = kept.to_text();
  const auto files = write(100 + kLargeInsertRows);

  ASSERT_EQ(files.size(), 2);
  EXPECT_TRUE(counts_up_to(read({files[0]}, kId), 100));
  EXPECT_FALSE(RunTag::of_file(files[0].path));
  EXPECT_TRUE(std::ranges::is_sorted(read({files[1]}, kNoise)));
  EXPECT_EQ(RunTag::of_file(files[1].path).value().layout, RunTag::fingerprint(kept));
}

TEST_F(TableWriterTest, AFullDiskLeavesNoFileBehind) {
  partition_by_key();
  key_of = [](int64_t id) { return id % 10 == 0 ? id % 7 : 0; };
  target.properties["write.target-file-size-bytes"] = "400000";
  write(250000);
  const int64_t needed = target.storage->counters().bytes_written;
  ASSERT_GT(needed, 0);
  std::filesystem::remove_all(dir.path());
  for (const int64_t room : {int64_t{0}, needed / 4, needed * 3 / 4, needed - 5000}) {
    target.storage = std::make_shared<SmallDisk>(room);
    EXPECT_THAT([&] { write(250000, 2); },
                ::testing::ThrowsMessage<Error>(::testing::HasSubstr("No space left")));
    EXPECT_TRUE(target.storage->list(dir.path()).empty());
    EXPECT_EQ(resources.memory->used(), 0);
  }
}

TEST_F(TableWriterTest, AnInterruptedWriteLeavesNoFileBehind) {
  {
    resources.threads = 1;
    TableWriter writer(target, resources);
    writer.write(batch(0, 300000));
    ASSERT_FALSE(std::filesystem::is_empty(dir.path()));
    resources.progress->cancel();
    EXPECT_THAT([&] { writer.finish(); }, fails_with(ErrorKind::kCancelled, "Interrupted"));
  }
  EXPECT_TRUE(target.storage->list(dir.path()).empty());
}

TEST_F(TableWriterTest, NullInARequiredColumnIsRefusedByName) {
  const Batch rows = batch(0, 2);
  const Batch with_null =
      check(rows->SetColumn(0, rows->schema()->field(0), iceberg::repeat_value({}, {}, 2)));
  TableWriter writer(target, resources);
  EXPECT_THAT([&] { writer.write(with_null); },
              fails_with(ErrorKind::kInvalidInput, "column id is required"));
}

}  // namespace
}  // namespace skipstone::write
