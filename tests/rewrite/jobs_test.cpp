#include "rewrite/jobs.h"

#include <gmock/gmock.h>

#include "write/run_tag.h"

namespace skipstone::rewrite {
namespace {

using iceberg::FileContent;
using ::testing::ElementsAre;

constexpr int64_t kMegabyte = 1 << 20;
constexpr int64_t kRowBytes = 16;

// A table that exists only as its manifests' entries.
class PlanJobs : public ::testing::Test {
 protected:
  table::FileTask& add(int64_t bytes, int partition = 0, std::optional<write::RunTag> tag = {}) {
    table::FileTask& task = files.emplace_back();
    task.entry.sequence_number = ++sequence_;
    task.entry.file = {.path = std::to_string(sequence_) + write::file_suffix(tag),
                       .partition = {Value::integer(partition)},
                       .record_count = bytes / kRowBytes,
                       .file_size = bytes};
    return task;
  }
  void add_run(int64_t bytes, int partition = 0) {
    const write::RunTag tag = write::RunTag::new_run(*policy.layout);
    const int64_t count = (bytes - 1) / policy.target_file_size + 1;
    for (int64_t i = 0; i < count; ++i) add(bytes / count, partition, tag);
  }
  static void add_deletes(table::FileTask& task, FileContent content, int files, int64_t rows_each) {
    for (int i = 0; i < files; ++i) {
      iceberg::DataFile file{
          .content = content, .path = fmt::format("{}-{}", task.file().path, i), .record_count = rows_each};
      if (content == FileContent::kPositionDeletes) file.referenced_data_file = task.file().path;
      task.deletes.push_back(std::make_shared<iceberg::ManifestEntry>(iceberg::ManifestEntry{.file = file}));
    }
  }
  void use_layout() {
    policy.layout = {.method = layout::Method::kHilbert, .columns = {{.source_id = 1}, {.source_id = 2}}};
  }

  std::vector<int64_t> job_megabytes() const {
    std::vector<int64_t> sizes;
    for (const Job& job : plan_jobs(files, policy).rewrites) sizes.push_back(job.bytes / kMegabyte);
    return sizes;
  }
  // Gives the bytes rewritten.
  int64_t optimize() {
    int64_t bytes = 0;
    for (const Job& job : plan_jobs(files, policy).rewrites) {
      for (const table::FileTask& gone : job.files) {
        std::erase_if(files,
                      [&](const table::FileTask& task) { return task.file().path == gone.file().path; });
      }
      add_run(job.bytes);
      bytes += job.bytes;
    }
    return bytes;
  }

  std::vector<table::FileTask> files;
  Policy policy{.target_file_size = 100 * kMegabyte};

 private:
  int64_t sequence_ = 0;
};

TEST_F(PlanJobs, AFileWithAsManyRowGroupsAsTheWriterCanHoldIsNotSmall) {
  for (int i = 0; i < 3; ++i) add(kMegabyte).entry.file.split_offsets = {4, 100, 200};
  EXPECT_THAT(job_megabytes(), ElementsAre(3));
  policy.full_row_groups = 2;
  EXPECT_THAT(job_megabytes(), ElementsAre());
}

TEST_F(PlanJobs, SmallFilesAreJoinedWithinTheirPartition) {
  for (const int64_t size : {1, 2, 4, 100}) add(size * kMegabyte);
  add(8 * kMegabyte, 1);
  EXPECT_THAT(job_megabytes(), ElementsAre(7));
}

TEST_F(PlanJobs, ASizeableFileIsNotRewrittenToTakeInATinyOne) {
  add(60 * kMegabyte);
  add(kMegabyte);
  EXPECT_THAT(job_megabytes(), ElementsAre());
  add(20 * kMegabyte);
  EXPECT_THAT(job_megabytes(), ElementsAre(81));
}

TEST_F(PlanJobs, AFarTooLargeFileIsSplit) {
  add(170 * kMegabyte);
  add(190 * kMegabyte);
  EXPECT_THAT(job_megabytes(), ElementsAre(190));
}

TEST_F(PlanJobs, DeletesAreFoldedInOrMergedFromTheirThresholds) {
  const int64_t rows = 100 * kMegabyte / kRowBytes;
  add_deletes(add(100 * kMegabyte, 0), FileContent::kPositionDeletes, 9, rows / 100);
  add_deletes(add(101 * kMegabyte, 1), FileContent::kPositionDeletes, 1, rows * 11 / 100);
  add_deletes(add(102 * kMegabyte, 2), FileContent::kPositionDeletes, 10, 1);
  add_deletes(add(103 * kMegabyte, 3), FileContent::kEqualityDeletes, 9, 1);
  add_deletes(add(104 * kMegabyte, 4), FileContent::kEqualityDeletes, 10, 1);

  EXPECT_THAT(job_megabytes(), ::testing::UnorderedElementsAre(101, 104));
  const Jobs jobs = plan_jobs(files, policy);
  ASSERT_EQ(jobs.delete_merges.size(), 1);
  EXPECT_EQ(jobs.delete_merges[0].file().path, files[2].file().path);
}

TEST_F(PlanJobs, TheBudgetGoesToTheBestGainForEachByte) {
  for (int i = 0; i < 2; ++i) add(20 * kMegabyte, 0);
  for (int i = 0; i < 30; ++i) add(kMegabyte, 1);
  EXPECT_THAT(job_megabytes(), ElementsAre(30, 40));
  policy.max_bytes = 50 * kMegabyte;
  EXPECT_THAT(job_megabytes(), ElementsAre(30));
  EXPECT_EQ(plan_jobs(files, policy).bytes_left, 40 * kMegabyte);
}

TEST_F(PlanJobs, FilesInAnotherLayoutAreRewrittenButThoseInThisOneStay) {
  use_layout();
  add_run(500 * kMegabyte);
  add(90 * kMegabyte, 0, write::RunTag::new_run({.columns = {{.source_id = 1}}}));
  EXPECT_THAT(job_megabytes(), ElementsAre(90));
}

TEST_F(PlanJobs, RowsAreRewrittenOnlyLogarithmicallyOftenAndASecondRunFindsNothing) {
  use_layout();
  std::mt19937 random(1);
  int64_t appended = 0;
  int64_t rewritten = 0;
  for (int i = 0; i < 1000; ++i) {
    const int64_t bytes = (1 + static_cast<int64_t>(random() % 64)) << 16;
    add_run(bytes);
    appended += bytes;
    rewritten += optimize();
    ASSERT_EQ(optimize(), 0);
    ASSERT_LE(plan_jobs(files, policy).most_runs, 12);
  }
  EXPECT_GT(rewritten, appended);
  EXPECT_LT(rewritten, std::log2(1000) * appended);
}

}  // namespace
}  // namespace skipstone::rewrite
