// Planning, on manifests that hold what other writers are known to record.
#include "table/plan.h"

#include <cmath>
#include <random>

#include "support/errors.h"
#include "support/manifests.h"
#include "table/manifest_index.h"

namespace skipstone::table {
namespace {

using iceberg::ColumnMetrics;
using iceberg::DataFile;
using iceberg::FileContent;
using iceberg::Transform;
using iceberg::Type;
using iceberg::TypeId;
using prune::Predicate;
using prune::ValueSet;
using prune::Verdict;
using testing::bounds;
using testing::ManifestTable;
using Paths = std::vector<std::string>;

const Type kLong{TypeId::kLong};
const Type kDouble{TypeId::kDouble};
const Type kUuid{TypeId::kUuid};
const std::vector<iceberg::Field> kKeyAndRegion = {{1, "k", kLong}, {2, "region", kLong}};
const std::vector<iceberg::PartitionField> kByRegion = {{2, 1000, "region"}};

Value number(int64_t value) { return Value::integer(value); }
Predicate equal(int field_id, const Value& value) {
  return Predicate::column(field_id, ValueSet::equal_to(value));
}

ScanPlan plan_of(ManifestTable& table, const Predicate& filter = {}, const PlanOptions& options = {}) {
  return plan_scan(table.storage, table.metadata, table.metadata.current_snapshot(), table.metadata.schema(),
                   filter, options);
}

Paths paths_of(const ScanPlan& plan) {
  Paths paths;
  for (const FileTask& task : plan.tasks) paths.push_back(task.file().path);
  return paths;
}

std::map<std::string, Paths> deletes_of(const ScanPlan& plan) {
  std::map<std::string, Paths> deletes;
  for (const FileTask& task : plan.tasks) {
    Paths& paths = deletes[task.file().path];
    for (const auto& entry : task.deletes) paths.push_back(entry->file.path);
    std::ranges::sort(paths);
  }
  return deletes;
}

// The verdict on a table of one file, whose metrics are those of field 1.
Verdict verdict_on(const iceberg::Field& column, DataFile file, const ColumnMetrics& metrics,
                   const Predicate& filter) {
  ManifestTable table({column});
  file.metrics[1] = metrics;
  table.commit({{file}});
  const ScanPlan plan = plan_of(table, filter);
  return plan.tasks.empty() ? Verdict::kNone : plan.tasks[0].verdict;
}

Verdict verdict_on(const Type& type, const ColumnMetrics& metrics, const Predicate& filter) {
  return verdict_on({1, "c", type}, {.record_count = 3}, metrics, filter);
}

DataFile keys(const std::string& path, int64_t region, int64_t low = 0, int64_t high = 9) {
  return {.path = path,
          .partition = {number(region)},
          .record_count = 10,
          .file_size = 100,
          .metrics = {{1, bounds(number(low), number(high), kLong)}}};
}

DataFile equality_deletes(DataFile file) {
  file.content = FileContent::kEqualityDeletes;
  file.equality_ids = {1};
  return file;
}

DataFile position_deletes(const std::string& path, int64_t region, const ColumnMetrics& data_paths = {}) {
  return {.content = FileContent::kPositionDeletes,
          .path = path,
          .partition = {number(region)},
          .metrics = {{iceberg::kDeleteFilePathFieldId, data_paths}}};
}

TEST(Plan, SkipsManifestsUnreadAndThenFiles) {
  ManifestTable table(kKeyAndRegion, kByRegion);
  table.commit(
      {{keys("a", 1, 0, 9), keys("b", 1, 10, 19), keys("c", 2, 0, 19)}, {keys("d", 3), keys("e", 4)}});
  table.metadata.snapshots[0].summary["total-files-size"] = "500";
  table.storage.opened = 0;
  const ScanPlan plan = plan_of(table, Predicate::all_of({equal(2, number(1)), equal(1, number(12))}));
  EXPECT_EQ(paths_of(plan), Paths{"b"});
  EXPECT_EQ(table.storage.opened, 2);
  const auto figures = [](const Tally& tally) { return std::array{tally.count, tally.rows, tally.bytes}; };
  EXPECT_THAT(figures(plan.manifests_total),
              ::testing::ElementsAre(2, 50, table.manifests[0].length + table.manifests[1].length));
  EXPECT_THAT(figures(plan.manifests_kept), ::testing::ElementsAre(1, 30, table.manifests[0].length));
  EXPECT_THAT(figures(plan.files_total), ::testing::ElementsAre(5, 50, 500));
  EXPECT_THAT(figures(plan.files_kept), ::testing::ElementsAre(1, 10, 100));
}

TEST(Plan, ReadsNothingWhenWarm) {
  ManifestTable table(kKeyAndRegion, kByRegion);
  table.commit({{keys("a", 1)}, {keys("b", 2)}});
  plan_of(table);
  table.commit({{keys("c", 3)}});
  table.storage.opened = 0;
  EXPECT_EQ(paths_of(plan_of(table)), (Paths{"a", "b", "c"}));
  EXPECT_EQ(table.storage.opened, 2);  // the new list and the new manifest
  EXPECT_EQ(paths_of(plan_of(table, equal(1, number(3)))).size(), 3);
  EXPECT_EQ(table.storage.opened, 2);
  table.storage.cache()->clear();
  plan_of(table);
  EXPECT_EQ(table.storage.opened, 6);
}

TEST(Plan, GivesMetricsOnRequestAndStatisticsAlways) {
  ManifestTable table(kKeyAndRegion, kByRegion);
  DataFile file = keys("a", 7, -3, 4);
  file.metrics[1].size = 55;
  table.commit_entries({{{iceberg::EntryStatus::kDeleted, 1, 0, 0, keys("gone", 1)}, {.file = file}}});
  EXPECT_TRUE(plan_of(table, {}, {.with_metrics = true}).tasks.at(0).file() == file);
  const FileTask task = plan_of(table).tasks.at(0);
  EXPECT_TRUE(task.file().metrics.empty());
  EXPECT_EQ(task.stats->column(1)->at(task.stats_block).min, number(-3));
  EXPECT_EQ(task.stats->column(2)->at(task.stats_block).max, number(7));  // from its partition alone
  EXPECT_EQ(column_size(task, 1), 55);
  EXPECT_EQ(column_size(task, 2), std::nullopt);
}

TEST(Plan, NamesAManifestThatIsMissing) {
  ManifestTable table(kKeyAndRegion, kByRegion);
  table.commit({{keys("a", 1)}, {keys("b", 2)}});
  table.storage.remove(table.manifests[1].path);
  EXPECT_THAT([&] { plan_of(table, {}, {.threads = 2}); },
              testing::fails_with(ErrorKind::kNotFound, table.manifests[1].path));
}

TEST(PlanMetrics, WhatIsNotRecordedProvesNothing) {
  const Predicate below_50 = Predicate::column(1, ValueSet::less_than(Value::real(50)));
  ColumnMetrics metrics = bounds(Value::real(3), Value::real(3), kDouble);
  EXPECT_EQ(verdict_on(kDouble, metrics, below_50), Verdict::kAll);
  EXPECT_EQ(verdict_on(kDouble, metrics, Predicate::is_null(1)), Verdict::kNone);
  metrics.nan_count.reset();
  EXPECT_EQ(verdict_on(kDouble, metrics, below_50), Verdict::kSome);
  EXPECT_EQ(verdict_on(kDouble, metrics, equal(1, Value::real(NAN))), Verdict::kSome);
  metrics.null_count.reset();
  EXPECT_EQ(verdict_on(kDouble, metrics, Predicate::is_null(1)), Verdict::kSome);
  EXPECT_EQ(verdict_on(kLong, {}, equal(1, number(1))), Verdict::kSome);
  EXPECT_EQ(verdict_on(kLong, {.null_count = 3}, equal(1, number(1))), Verdict::kNone);
  EXPECT_EQ(verdict_on(kLong, {.null_count = 1}, equal(1, number(1))), Verdict::kSome);
}

TEST(PlanMetrics, AnUnknownRowCountIsNotAnEmptyFile) {
  EXPECT_EQ(verdict_on({1, "q", kLong}, {.record_count = -1}, {.null_count = 0}, equal(1, number(1))),
            Verdict::kSome);
}

TEST(PlanMetrics, BoundsOfNanOrOfTheOtherZeroLoseNoRow) {
  const Value nan = Value::real(NAN);
  EXPECT_EQ(verdict_on(kDouble, bounds(nan, nan, kDouble), equal(1, Value::real(2.5))), Verdict::kSome);
  EXPECT_EQ(
      verdict_on(kDouble, bounds(Value::real(-5), Value::real(-0.0), kDouble), equal(1, Value::real(0))),
      Verdict::kSome);
}

TEST(PlanMetrics, AFloatsNullCountIsNotTrustedBelowAnOptionalStruct) {
  iceberg::Field parent{2, "p", {.id = TypeId::kStruct, .children = {{1, "w", kDouble}}}};
  const ColumnMetrics metrics = bounds(Value::real(0.5), Value::real(0.5), kDouble);
  EXPECT_EQ(verdict_on(parent, {.record_count = 3}, metrics, Predicate::is_null(1)), Verdict::kSome);
  EXPECT_EQ(verdict_on(parent, {.record_count = 3}, metrics, equal(1, Value::real(1))), Verdict::kNone);
  parent.required = true;
  EXPECT_EQ(verdict_on(parent, {.record_count = 3}, metrics, Predicate::is_null(1)), Verdict::kNone);
}

TEST(PlanMetrics, UuidBoundsHoldInEitherOrder) {
  const auto uuid = [](char first) { return Value::bytes(first + std::string(15, '\0')); };
  const auto finds = [&](std::vector<int64_t> row_groups, char lower, char upper, char wanted) {
    return verdict_on({1, "u", kUuid}, {.record_count = 4, .split_offsets = std::move(row_groups)},
                      bounds(uuid(lower), uuid(upper), kUuid), equal(1, uuid(wanted))) != Verdict::kNone;
  };
  EXPECT_TRUE(finds({4}, '\x20', '\xe0', '\xe0'));
  EXPECT_TRUE(finds({4}, '\xe0', '\x20', '\x20'));
  EXPECT_FALSE(finds({4}, '\x10', '\x30', '\xf0'));
  // Row groups from 10 to f0 and from 20 to 30, merged as signed numbers.
  EXPECT_TRUE(finds({4, 90}, '\x10', '\x30', '\xf0'));
  EXPECT_FALSE(finds({4, 90}, '\x10', '\x30', '\x05'));
}

TEST(PlanMetrics, EachSchemaSeesBoundsInItsOwnTypes) {
  ManifestTable table({{1, "d", {TypeId::kDate}}});
  table.commit(
      {{{.path = "a", .record_count = 2, .metrics = {{1, bounds(number(1), number(2), {TypeId::kDate})}}}}});
  EXPECT_EQ(plan_of(table, equal(1, number(2))).tasks.size(), 1);
  table.metadata.schemas[0].fields[0].type = {TypeId::kTimestamp};
  EXPECT_EQ(plan_of(table, equal(1, number(2))).tasks.size(), 0);
  EXPECT_EQ(plan_of(table, equal(1, number(86'400'000'000))).tasks.size(), 1);
}

TEST(PlanMetrics, APartitionSummaryCutShortLosesNoRow) {
  ManifestTable table({{1, "site", {TypeId::kString}}}, {{1, 1000, "site"}});
  const Value site = Value::bytes("warehouse-europe-north");
  table.commit({{{.path = "a", .partition = {site}, .record_count = 1}}});
  table.manifests[0].partitions[0].lower_bound = table.manifests[0].partitions[0].upper_bound =
      "warehouse-europe";
  table.commit({});
  EXPECT_EQ(paths_of(plan_of(table, equal(1, site))), Paths{"a"});
  EXPECT_EQ(plan_of(table, equal(1, Value::bytes("x"))).manifests_kept.count, 0);
}

TEST(PlanDeletes, PositionsReachTheSameCommitAndEqualitiesOnlyEarlierOnes) {
  ManifestTable table(kKeyAndRegion, kByRegion);
  table.commit({{keys("old", 1), keys("elsewhere", 2)}});
  table.commit({{keys("same", 1)}, {position_deletes("p", 1), equality_deletes(keys("e", 1))}});
  table.commit({{keys("new", 1)}});
  EXPECT_EQ(
      deletes_of(plan_of(table)),
      (std::map<std::string, Paths>{{"old", {"e", "p"}}, {"elsewhere", {}}, {"same", {"p"}}, {"new", {}}}));
  EXPECT_EQ(live_delete_files(table.storage, table.metadata, *table.metadata.current_snapshot()).size(), 2);
}

TEST(PlanDeletes, OnlyUnpartitionedEqualitiesCrossSpecs) {
  ManifestTable table(kKeyAndRegion, kByRegion);
  table.metadata.specs.push_back({.spec_id = 1});
  table.metadata.specs.push_back({2, {{1, 1001, "b", Transform::parse("bucket[4]")}}});
  table.commit({{keys("a", 1)}});
  DataFile global = equality_deletes(keys("global", 0));
  global.spec_id = 1;
  global.partition.clear();
  DataFile other_spec = equality_deletes(keys("other spec", 1));
  other_spec.spec_id = 2;
  table.commit(
      {{global}, {other_spec}, {{.content = FileContent::kPositionDeletes, .path = "p", .spec_id = 1}}});
  EXPECT_EQ(deletes_of(plan_of(table, equal(2, number(1))))["a"], Paths{"global"});
}

TEST(PlanDeletes, PathsNarrowPositionDeletesAndAVectorReplacesThem) {
  ManifestTable table(kKeyAndRegion, kByRegion, 3);
  table.commit({{keys("a", 1), keys("b", 1), keys("c", 1), keys("d", 1)}});
  DataFile vector = position_deletes("vector", 1);
  vector.format = "PUFFIN";
  vector.referenced_data_file = "c";
  table.commit({{position_deletes("only a", 1, {.lower_bound = "a", .upper_bound = "a"}),
                 position_deletes("a to c", 1, {.lower_bound = "a", .upper_bound = "c"}),
                 position_deletes("only c", 1, {.lower_bound = "c", .upper_bound = "c"}), vector}});
  EXPECT_EQ(deletes_of(plan_of(table)),
            (std::map<std::string, Paths>{
                {"a", {"a to c", "only a"}}, {"b", {"a to c"}}, {"c", {"vector"}}, {"d", {}}}));
}

TEST(PlanDeletes, EqualitiesAreNarrowedByTheFilesKeysButNeverByTheFilter) {
  ManifestTable table(kKeyAndRegion, kByRegion);
  DataFile with_nulls = keys("nulls", 1, 20, 29);
  with_nulls.metrics[1].null_count = 1;
  table.commit({{keys("low", 1, 0, 9), keys("high", 1, 10, 19), with_nulls}});
  DataFile deletes = equality_deletes(keys("e", 1, 9, 9));
  deletes.metrics[1].null_count = 1;
  table.commit({{deletes}});
  EXPECT_EQ(deletes_of(plan_of(table)),
            (std::map<std::string, Paths>{{"low", {"e"}}, {"high", {}}, {"nulls", {"e"}}}));
  EXPECT_EQ(deletes_of(plan_of(table, equal(1, number(2))))["low"], Paths{"e"});
}

TEST(Plan, VerdictsAgreeWithTheRowsUnderEverySpec) {
  std::mt19937 random(7);
  const auto some_number = [&] { return number(static_cast<int>(random() % 60) - 30); };
  ManifestTable table({{1, "k", kLong}});
  std::map<std::string, std::vector<Value>> rows;
  for (const std::string name : {"identity", "bucket[3]", "truncate[10]", "void"}) {
    const Transform transform = Transform::parse(name);
    const int spec_id = static_cast<int>(table.metadata.specs.size());
    table.metadata.specs.push_back({spec_id, {{1, 1000 + spec_id, "p", transform}}});
    for (int manifest = 0; manifest < 6; ++manifest) {
      std::map<Value, std::vector<Value>> partitions;
      for (int row = 0; row < 4; ++row) {
        const Value value = random() % 6 == 0 ? Value() : some_number();
        partitions[transform.apply(value, kLong)].push_back(value);
      }
      std::vector<DataFile> files;
      for (auto& [partition, values] : partitions) {
        std::ranges::sort(values);
        const int64_t nulls = std::ranges::count(values, Value());
        ColumnMetrics metrics;
        if (nulls < std::ssize(values) && random() % 3 != 0)
          metrics = bounds(values[nulls], values.back(), kLong);
        metrics.null_count = random() % 3 != 0 ? std::optional(nulls) : std::nullopt;
        files.push_back({.path = std::to_string(rows.size()),
                         .spec_id = spec_id,
                         .partition = {partition},
                         .record_count = std::ssize(values),
                         .metrics = {{1, metrics}}});
        rows[files.back().path] = values;
      }
      table.commit({files});
    }
  }
  std::map<Verdict, int> seen;
  for (int trial = 0; trial < 200; ++trial) {
    ValueSet values =
        trial % 2 == 0 ? ValueSet::any_of({some_number(), some_number()}) : ValueSet::at_most(some_number());
    if (random() % 3 == 0) values = values.complement();
    const bool matches_null = random() % 4 == 0;
    std::map<std::string, Verdict> verdicts;
    for (const FileTask& task :
         plan_of(table, Predicate::column(1, values, matches_null), {.threads = 2}).tasks) {
      verdicts[task.file().path] = task.verdict;
    }
    for (const auto& [path, held] : rows) {
      const Verdict verdict = verdicts[path];
      ++seen[verdict];
      for (const Value& value : held) {
        const bool passes = value.is_null() ? matches_null : values.contains(value);
        ASSERT_NE(verdict, passes ? Verdict::kNone : Verdict::kAll) << "trial " << trial << ", file " << path;
      }
    }
  }
  EXPECT_GT(seen[Verdict::kNone], seen[Verdict::kSome]);
  EXPECT_GT(seen[Verdict::kAll], seen[Verdict::kSome]);
}

}  // namespace
}  // namespace skipstone::table
