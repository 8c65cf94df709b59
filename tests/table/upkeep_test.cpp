#include "table/upkeep.h"

#include <filesystem>
#include <random>

#include "base/clock.h"
#include "support/catalogs.h"

namespace skipstone::table {
namespace {

using iceberg::TableMetadata;
using ::testing::ElementsAre;
using testing::fails_with;
using ::testing::IsEmpty;

constexpr int64_t kDay = 86'400'000;

class Upkeep : public testing::CatalogTest {
 protected:
  std::vector<int64_t> snapshot_ids() {
    std::vector<int64_t> ids;
    const TablePtr table = latest();
    for (const iceberg::Snapshot& snapshot : table->metadata().snapshots) ids.push_back(snapshot.snapshot_id);
    return ids;
  }

  // A snapshot a day, the last of them half a day old.
  std::vector<int64_t> history_of_days(int days) {
    for (int i = 0; i < days; ++i) add({data(std::to_string(i))});
    edit([&](TableMetadata& table) {
      for (int i = 0; i < days; ++i) table.snapshots[i].timestamp_ms -= (days - i) * kDay - kDay / 2;
    });
    return snapshot_ids();
  }
};

TEST_F(Upkeep, ExpiryRemovesWhatOnlyExpiredSnapshotsNeedAndADryRunTellsTheSame) {
  create();
  const int64_t first = add({data("a"), data("b")});
  storage->write(folder() + "/metadata/s.puffin", "");
  edit([&](TableMetadata& table) { table.statistics = {{first, table.location + "/metadata/s.puffin"}}; });
  add({position_deletes("d", "a")});
  remove("a");
  const size_t before = storage->list(folder()).size();
  const ExpireResult dry = expire_snapshots(latest(), {.older_than_ms = INT64_MAX, .dry_run = true});
  EXPECT_EQ(storage->list(folder()).size(), before);
  for (const ExpireResult& result : {dry, expire_all()}) {
    EXPECT_THAT((std::array{result.snapshots, result.data_files, result.delete_files, result.manifests,
                            result.manifest_lists, result.statistics_files, result.metadata_files}),
                ElementsAre(2, 1, 1, 2, 2, 1, 4));
  }
  EXPECT_EQ(scanned(), "b");
  EXPECT_THAT(remove_orphans(), IsEmpty());
  const std::string settled = latest()->metadata_location();
  expire_all();
  EXPECT_EQ(latest()->metadata_location(), settled);
}

TEST_F(Upkeep, ExpiryKeepsFiveDaysUnlessPropertiesOrArgumentsSayOtherwise) {
  create();
  const std::vector<int64_t> ids = history_of_days(7);
  EXPECT_EQ(expire_snapshots(latest()).snapshots, 2);
  edit([](TableMetadata& table) {
    table.properties = {{"history.expire.max-snapshot-age-ms", "1"},
                        {"history.expire.min-snapshots-to-keep", "4"}};
  });
  EXPECT_EQ(expire_snapshots(latest()).snapshots, 1);
  EXPECT_EQ(expire_snapshots(latest(), {.older_than_ms = 0, .retain_last = 1}).snapshots, 0);
  expire_snapshots(latest(), {.retain_last = 2});
  EXPECT_THAT(snapshot_ids(), ElementsAre(ids[5], ids[6]));
}

TEST_F(Upkeep, TagsAndBranchesKeepTheirSnapshotsForAsLongAsTheySay) {
  create();
  const std::vector<int64_t> ids = history_of_days(8);
  edit([&](TableMetadata& table) {
    table.refs["kept"] = {.snapshot_id = ids[0], .is_tag = true};
    table.refs["lapsed"] = {.snapshot_id = ids[1], .is_tag = true, .max_ref_age_ms = kDay};
    table.refs["branch"] = {.snapshot_id = ids[4], .min_snapshots_to_keep = 2};
    table.refs["main"].max_snapshot_age_ms = 2 * kDay;
  });
  expire_all();
  EXPECT_THAT(snapshot_ids(), ElementsAre(ids[0], ids[3], ids[4], ids[6], ids[7]));
  EXPECT_FALSE(latest()->metadata().refs.contains("lapsed"));
  EXPECT_EQ(scanned(latest()->plan(latest()->snapshot_of("kept"))), "0");
  // The log would otherwise answer for the gap with the snapshot before it.
  EXPECT_EQ(latest()->metadata().snapshot_log.front().snapshot_id, ids[6]);
}

TEST_F(Upkeep, ExpiringATagTogetherWithItsSuccessorsSparesFilesStillInUse) {
  create();
  const int64_t first = add({data("first")});
  edit([&](TableMetadata& table) {
    table.snapshots[0].timestamp_ms -= kDay;
    table.refs["tag"] = {.snapshot_id = first, .is_tag = true, .max_ref_age_ms = 1};
  });
  add({data("a"), data("b")});
  remove("b");
  EXPECT_EQ(expire_all().snapshots, 2);
  EXPECT_EQ(scanned(), "first a");
  EXPECT_FALSE(on_disk("b"));
}

TEST_F(Upkeep, AfterAnyHistoryEveryKeptSnapshotIsWholeAndNoOtherFileRemains) {
  create({{"commit.manifest.min-count-to-merge", "3"}});
  std::mt19937 random(5);
  std::map<int64_t, std::string> contents;
  for (int step = 0; step < 80; ++step) {
    const std::vector<FileTask> tasks = latest()->plan().tasks;
    const std::string label = std::to_string(step);
    const std::string victim = tasks.empty() ? "" : label_of(tasks[random() % tasks.size()].file().path);
    const auto any_snapshot = [&] { return snapshot_ids()[random() % snapshot_ids().size()]; };
    const unsigned action = tasks.empty() ? 0 : random() % 8;
    if (action < 3) add({data(label)});
    if (action == 3) change({{data(label)}, {files[victim]}});
    if (action == 4) add({position_deletes(label, victim)});
    if (action == 5) roll_back(any_snapshot());
    if (action == 6) {
      const iceberg::SnapshotRef ref{.snapshot_id = any_snapshot(), .is_tag = step % 2 == 0};
      edit([&](TableMetadata& table) { table.refs[ref.is_tag ? "tag" : "branch"] = ref; });
    }
    contents.emplace(current_id(), scanned());
    if (action != 7) continue;
    expire_snapshots(latest(), {.older_than_ms = INT64_MAX, .retain_last = 1 + step % 3});
    latest()->storage()->cache()->clear();
    for (const int64_t id : snapshot_ids())
      ASSERT_EQ(scanned(latest()->plan(latest()->snapshot(id))), contents[id]);
    ASSERT_THAT(remove_orphans(), IsEmpty());
  }
}

TEST_F(Upkeep, OnlyAPurgeRemovesAdoptedFiles) {
  create({{"write.data.path", dir / "shared"}});
  DataFile adopted = data("own");
  storage->write(adopted.path = dir / "shared/users.kept", "");
  Transaction transaction = begin();
  transaction.adopt({adopted});
  adopted.path = dir / "shared/users.dropped";
  storage->write(adopted.path, "");
  transaction.adopt({adopted});
  transaction.append({data("a")});
  transaction.commit();
  change({.removed = {adopted, files["a"]}});
  EXPECT_EQ(expire_all().data_files, 1);
  EXPECT_THAT(remove_orphans(), ElementsAre("own"));
  EXPECT_EQ(storage->list(dir / "shared").size(), 2);

  const std::string own_folder = folder();
  drop_table(catalog, name, true);
  EXPECT_FALSE(storage->exists(dir / "shared/users.kept"));
  EXPECT_TRUE(storage->exists(dir / "shared/users.dropped"));
  EXPECT_FALSE(storage->exists(own_folder));
}

TEST_F(Upkeep, NothingIsRemovedWhileGcIsDisabled) {
  create({{"gc.enabled", "false"}});
  const auto refused = fails_with(ErrorKind::kInvalidInput, "gc.enabled");
  EXPECT_THAT([&] { expire_all(); }, refused);
  EXPECT_THAT([&] { remove_orphans(); }, refused);
  EXPECT_THAT([&] { drop_table(catalog, name, true); }, refused);
}

TEST_F(Upkeep, OrphansGoAfterThreeDaysAndHiddenFilesStay) {
  create();
  add({data("live")});
  for (const char* file : {"data/_p=1/a.old", "_ledger.json", ".hidden/f", "metadata/version-hint.text"})
    storage->write(io::join(folder(), file), "");
  const auto age_all = [&](int hours) {
    for (const io::FileInfo& file : storage->list(folder())) {
      std::filesystem::last_write_time(
          file.location, std::filesystem::last_write_time(file.location) - std::chrono::hours(hours));
    }
  };
  age_all(2);
  data("young");
  age_all(71);
  EXPECT_THAT(remove_orphans({}), ElementsAre("old"));
  EXPECT_THAT([&] { remove_orphans({.older_than_ms = now_ms() - kDay / 2}); },
              fails_with(ErrorKind::kInvalidInput, "force"));
  EXPECT_THAT(remove_orphans({.older_than_ms = now_ms() - kDay}), ElementsAre("young"));
  EXPECT_EQ(scanned(), "live");
}

TEST_F(Upkeep, AFileIsLiveUnderAnySpelling) {
  create();
  std::filesystem::create_directory_symlink(folder(), dir / "link");
  std::vector<DataFile> spelled = {data("a"), data("b"), data("c")};
  spelled[0].path = "file:" + spelled[0].path;
  spelled[1].path = "file://" + spelled[1].path;
  spelled[2].path = dir / "link/data/" + std::string(io::file_name_of(spelled[2].path));
  add(spelled);
  edit([](TableMetadata& table) { table.location = "file:" + table.location + "/"; });
  change({{files["a"]}, {spelled[0]}});
  EXPECT_EQ(expire_all().data_files, 0);
  EXPECT_THAT(remove_orphans(), IsEmpty());
  EXPECT_EQ(scanned(), "b c a");
}

TEST_F(Upkeep, TheCatalogAndOtherTablesBelowATablesFolderAreNotItsFiles) {
  TableDefinition outer = definition();
  outer.location = dir / "w";
  Transaction::create(catalog, {.table = "outer"}, outer).commit();
  create();
  add({data("a")});
  const TablePtr table = load_table(catalog, {.table = "outer"});
  EXPECT_THAT(remove_orphan_files(table, {.older_than_ms = INT64_MAX, .force = true}), IsEmpty());
  EXPECT_EQ(drop_table(catalog, table->name(), true), 1);
  EXPECT_EQ(scanned(), "a");
}

TEST_F(Upkeep, TablesThatShareAFolderDoNotRemoveEachOthersFiles) {
  create();
  add({data("a")});
  EXPECT_THAT([&] { register_table(catalog, {.table = "u"}, folder(), true); },
              fails_with(ErrorKind::kInvalidInput, "already owns"));
  catalog->commit({.table = "u"}, nullptr,
                  {.table_uuid = "u", .location = folder(), .schemas = {{}}, .specs = {{}}});
  const TablePtr lodger = load_table(catalog, {.table = "u"});
  EXPECT_THAT([&] { remove_orphan_files(lodger); }, fails_with(ErrorKind::kInvalidInput, "main.t also uses"));
  EXPECT_EQ(drop_table(catalog, lodger->name(), true), 1);
  EXPECT_EQ(scanned(), "a");
}

TEST_F(Upkeep, ADamagedManifestStopsBothBeforeAnythingIsRemoved) {
  create();
  add({data("a"), data("b")});
  remove("a");
  storage->write(manifests_of(*storage, *latest()->current_snapshot())->front().path, "damaged");
  const size_t before = storage->list(folder()).size();
  EXPECT_THAT([&] { expire_all(); }, fails_with(ErrorKind::kCorrupt, "-m.avro"));
  EXPECT_THAT([&] { remove_orphans(); }, fails_with(ErrorKind::kCorrupt, "-m.avro"));
  EXPECT_EQ(storage->list(folder()).size(), before);
}

}  // namespace
}  // namespace skipstone::table
