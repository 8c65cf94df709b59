// Warehouses that are copied or moved, with and without a record of where they were made.
#include "support/catalogs.h"

namespace skipstone::table {
namespace {

namespace fs = std::filesystem;
using testing::fails_with;
using ::testing::HasSubstr;
using ::testing::IsEmpty;

class Copy : public testing::CatalogTest, public ::testing::WithParamInterface<bool> {
 protected:
  void SetUp() override {
    create({{"write.metadata.previous-versions-max", "1"}});
    first = add({data("a"), data("b")});
    add({position_deletes("d", "a")});
    remove("b");
  }

  void leave_as_its_version_would(const std::string& folder = "w") {
    if (GetParam()) return;
    catalog::Sqlite database(dir / folder + "/catalog.db");
    for (const char* statement : {"DROP TABLE skipstone_home_v1", "DROP TABLE skipstone_copied_tables_v1",
                                  "DROP INDEX skipstone_metadata_file_names_v1"})
      database.execute(statement);
  }
  void open_copy(const std::string& from = "w", const std::string& to = "copy") {
    if (from == "w") leave_as_its_version_would();
    copy_folder(from, to);
    reopen(to);
  }

  // Through the table's own storage, which leads to where the files lie.
  std::string read(std::optional<int64_t> snapshot = {}) {
    const TablePtr table = latest();
    const auto usual = std::exchange(storage, table->storage());
    storage->cache()->clear();
    std::string text = scanned(snapshot ? table->plan(table->snapshot(*snapshot)) : table->plan());
    storage = usual;
    return text;
  }

  void expect_read_only(const std::string& remedy) {
    const auto refused = fails_with(ErrorKind::kInvalidInput, remedy);
    EXPECT_THAT([&] { begin(); }, refused);
    EXPECT_THAT([&] { expire_all(); }, refused);
    EXPECT_THAT([&] { remove_orphans(); }, refused);
    EXPECT_THAT([&] { purge(); }, refused);
  }

  void change_and_purge() {
    add({data("new")});
    change({.removed = {latest()->plan().tasks.front().file()}});
    expire_all();
    remove_orphans();
    purge();
  }

  int64_t first = 0;
};

TEST_P(Copy, ReadsItsOwnFilesAndIsWritableOnceRelocated) {
  open_copy();
  fs::remove_all(dir / "w");
  expect_read_only("CALL relocate_warehouse()");
  for (int round = 0; round < 2; ++round) {
    EXPECT_EQ(read(), "a-d");
    EXPECT_EQ(read(first), "a b");
    EXPECT_EQ(relocate(), round == 0 ? "t" : "");
  }
  EXPECT_THAT(remove_orphans(), IsEmpty());
  add({data("c")});
  EXPECT_EQ(expire_all().data_files, 1);
  EXPECT_EQ(scanned(), "a-d c");
  EXPECT_FALSE(fs::exists(dir / "w"));
}

TEST_P(Copy, LeavesWhatLiesOutsideToTheOriginal) {
  add_path(dir / "raw/f.adopted");
  use("spread");
  create({{"write.data.path", dir / "data"}, {"write.metadata.path", dir / "w/metadata"}});
  add({data("spread")});
  create_at("outside", dir / "outside");
  add({data("outside")});
  open_copy();
  const auto before = everything_outside("copy");
  expect_read_only("take_ownership => true");
  EXPECT_THAT(relocate(), ::testing::MatchesRegex("outside:It shares .*true spread t"));
  expect_read_only("take_ownership => true");
  for (const char* table : {"t", "spread"}) {
    use(table);
    change_and_purge();
  }
  EXPECT_EQ(everything_outside("copy"), before);

  use("outside");
  EXPECT_EQ(relocate(true), "outside");
  purge();
  EXPECT_FALSE(on_disk("outside"));
}

TEST_P(Copy, ALinkBackToTheOriginalsFilesMakesNothingItsOwn) {
  fs::rename(dir / "w/main", dir / "disk");
  fs::create_directory_symlink(dir / "disk", dir / "w/main");
  open_copy();
  EXPECT_THAT(relocate(), HasSubstr("It shares"));
  expect_read_only("take_ownership => true");
  reopen();
  change_and_purge();
}

TEST_P(Copy, OfHardLinksIsRefusedEveryWrite) {
  leave_as_its_version_would();
  fs::copy(dir / "w", dir / "copy", fs::copy_options::recursive | fs::copy_options::create_hard_links);
  reopen("copy");
  EXPECT_THAT(relocate(), HasSubstr("is a link to the catalog"));
  EXPECT_THAT([&] { drop_table(catalog, name); }, fails_with(ErrorKind::kInvalidInput, "is a link"));
  reopen();
  EXPECT_EQ(scanned(), "a-d");
}

TEST_P(Copy, OfACopyKnowsWhereEachTableCameFrom) {
  open_copy();
  use("later");
  create();
  add({data("later")});
  open_copy("copy", "third");
  fs::remove_all(dir / "w");
  fs::remove_all(dir / "copy");
  EXPECT_EQ(relocate(), "later t");
  EXPECT_EQ(scanned(), "later");
  use("t");
  EXPECT_EQ(scanned(), "a-d");
}

TEST_P(Copy, ThatIsPutBackInPlaceOrReachedByALinkIsTheOriginal) {
  open_copy();
  catalog->create_namespace("written");
  fs::remove_all(dir / "w");
  fs::rename(dir / "copy", dir / "w");
  reopen();
  add({data("c")});
  fs::rename(dir / "w", dir / "moved");
  fs::create_directory_symlink(dir / "moved", dir / "w");
  reopen("moved");
  EXPECT_EQ(relocate(), "");
  change_and_purge();
}

TEST_P(Copy, KeepsSequenceNumbersRowIdsAndTags) {
  remove("a");
  add({data("before")});
  edit([&](iceberg::TableMetadata& table) {
    table.format_version = 3;
    table.refs["tag"] = {.snapshot_id = first, .is_tag = true};
  });
  add({data("after", 5)});
  add({equality_deletes("e", 5), data("upserted", 5)});
  const auto history = [&] {
    std::vector<std::string> facts;
    const TablePtr table = latest();
    for (const iceberg::Snapshot& snapshot : table->metadata().snapshots) {
      facts.push_back(fmt::format("{} {} {}", snapshot.timestamp_ms, snapshot.first_row_id.value_or(-1),
                                  read(snapshot.snapshot_id)));
      for (const FileTask& task : table->plan(snapshot).tasks) {
        facts.push_back(fmt::format("{} {} {}", *task.entry.snapshot_id, *task.entry.sequence_number,
                                    task.file().first_row_id.value_or(-1)));
      }
    }
    facts.push_back(
        fmt::format("{} {}", table->metadata().next_row_id, table->snapshot_of("tag").snapshot_id));
    return facts;
  };
  const auto before = history();
  open_copy();
  relocate();
  EXPECT_EQ(history(), before);
}

TEST_P(Copy, WhoseCatalogIsAheadOfItsFilesDoesNotOwnTheOriginals) {
  copy_folder("w", "copy");
  add({data("c")});
  leave_as_its_version_would();
  fs::copy(dir / "w/catalog.db", dir / "copy", fs::copy_options::overwrite_existing);
  reopen("copy");
  expect_read_only("take_ownership => true");
}

// Without a recorded home, only the file's age tells such a copy from the original.
TEST_P(Copy, OfTheCatalogAloneOwnsNoTable) {
  leave_as_its_version_would();
  tamper(fmt::format(R"("last-updated-ms":{})", latest()->metadata().last_updated_ms),
         R"("last-updated-ms":1)");
  for (const std::string copy : {"with-times", "without"}) {
    const std::string file = dir / copy + "/catalog.db";
    fs::create_directory(dir / copy);
    fs::copy(dir / "w/catalog.db", file);
    if (copy == "with-times") fs::last_write_time(file, fs::last_write_time(file) - std::chrono::seconds(1));
    reopen(copy);
    EXPECT_EQ(read(), "a-d");
    expect_read_only("take_ownership => true");
  }
}

TEST_P(Copy, IsNotSuspectedOfACatalogWhoseTablesAreAllElsewhere) {
  reopen("apart");
  create_at("t", dir / "outside");
  add({data("x")});
  leave_as_its_version_would("apart");
  reopen("apart");
  change_and_purge();
  EXPECT_FALSE(on_disk("x"));
}

INSTANTIATE_TEST_SUITE_P(Home, Copy, ::testing::Bool(),
                         [](const auto& info) { return info.param ? "Recorded" : "NotRecorded"; });

}  // namespace
}  // namespace skipstone::table
