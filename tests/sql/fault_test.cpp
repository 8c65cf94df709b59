// Each I/O operation of each kind of commit fails in turn, once or from then on, and then the power is cut.
#include "catalog/catalog.h"
#include "ingest/procedures/procedures.h"
#include "session/connection.h"
#include "support/faults.h"
#include "support/sql.h"
#include "table/plan.h"

namespace skipstone::testing {
namespace {

std::shared_ptr<session::Database> open_database(const TempDir& dir, std::shared_ptr<io::Storage> storage) {
  auto database = std::make_shared<session::Database>(Options{.warehouse = dir / "warehouse", .threads = 1},
                                                      std::move(storage));
  ingest::register_procedures(database->engine());
  return database;
}

struct Commit {
  std::string name;
  std::string statement;
  std::string setup;  // after that of the table t
};

void PrintTo(const Commit& commit, std::ostream* out) { *out << commit.name; }

const std::string kMergeOnRead =
    "ALTER TABLE t SET ('write.delete.mode' = 'merge-on-read', 'write.merge.mode' = 'merge-on-read');";
const std::string kVersion3 = "ALTER TABLE t SET ('format-version' = '3');";
const std::string kMerge =
    "MERGE INTO t USING (VALUES (1, 7), (9, 7)) s(id, p) USING (id) "
    "WHEN MATCHED THEN UPDATE WHEN NOT MATCHED THEN INSERT";

const std::vector<Commit> kCommits = {
    {"Create", "CREATE TABLE t AS SELECT 1 AS id", "DROP TABLE t PURGE"},
    {"Replace", "CREATE OR REPLACE TABLE t AS SELECT sum(id)::INT AS total FROM t"},
    {"Insert", "INSERT INTO t VALUES (5, 0), (6, 6)"},
    {"InsertThatMergesManifests", "INSERT INTO t VALUES (5, 0)",
     "ALTER TABLE t SET ('commit.manifest.min-count-to-merge' = '2', 'write.metadata.previous-versions-max' "
     "= '1')"},
    {"Overwrite", "INSERT OVERWRITE t VALUES (5, 5)"},
    {"OverwritePartitions", "INSERT OVERWRITE PARTITIONS t VALUES (5, 1)"},
    {"Delete", "DELETE FROM t WHERE id = 1"},
    {"DeleteOnRead", "DELETE FROM t WHERE id = 1", kMergeOnRead},
    {"Update", "UPDATE t SET p = 7 WHERE id = 1"},
    {"Merge", kMerge},
    {"MergeWithVectors", kMerge, kMergeOnRead + kVersion3},
    {"DropPartition", "ALTER TABLE t DROP PARTITION (p = 1)"},
    {"Transaction",
     "BEGIN; INSERT INTO t VALUES (5, 5); ALTER TABLE t ADD x INT; DELETE FROM t WHERE p = 0; COMMIT"},
    {"Alter", "ALTER TABLE t RENAME id TO key"},
    {"AddFiles", "CALL add_files('t', '{dir}/files')"},
    {"Optimize", "OPTIMIZE t SORT BY (id) WITH (full = true)", kMergeOnRead + "DELETE FROM t WHERE id = 1"},
    {"Rollback", "CALL rollback_to_snapshot('t', getvariable('first'))",
     "SET VARIABLE first = (SELECT snapshot_id FROM table_snapshots('t') WHERE parent_id IS NULL)"},
    {"Analyze", "ANALYZE t"},
    {"Expire", "CALL expire_snapshots('t', older_than => '2999-01-01')",
     "ANALYZE t; DELETE FROM t WHERE id = 1"},
    {"Purge", "DROP TABLE t PURGE"},
};

class EachFault : public ::testing::TestWithParam<Commit> {
 protected:
  Result run(const std::string& sql) { return Result(connection.run(sql)); }

  void SetUp() override {
    std::filesystem::create_directories(dir / "files/p=3");
    run(fmt::format("COPY (SELECT 8 AS id) TO '{}'", dir / "files/p=3/f.parquet"));
  }

  // The files stay: a purge would take the one that is adopted.
  void reset() {
    run("DROP TABLE IF EXISTS t; CREATE TABLE t (id INT, p INT) PARTITIONED BY (p);"
        "INSERT INTO t VALUES (1, 0), (2, 0), (3, 1); INSERT INTO t VALUES (4, 0);" +
        GetParam().setup);
  }

  // Columns, rows and history, read from the disk alone.
  Rows state() {
    storage->lose_unsynced_writes();
    storage->cache()->clear();
    if (rows_of(run("SHOW TABLES")).empty()) return {};
    // Nor may the catalog's cache answer for a metadata file that is lost.
    const auto catalog = catalog::open_warehouse({.folder = dir / "warehouse"});
    const iceberg::TableMetadata table = *catalog->load({.table = "t"})->metadata;
    Rows rows = {iceberg::to_json(table.schema())};
    for (const iceberg::StatisticsFile& file : table.statistics)
      rows.push_back(storage->exists(file.path) ? "statistics" : "lost statistics");
    for (const iceberg::Snapshot& snapshot : table.snapshots) {
      rows.push_back(snapshot.operation +
                     (snapshot.snapshot_id == table.current_snapshot_id ? ", current" : ""));
      for (std::string& row :
           rows_of(run(fmt::format("FROM t AT (VERSION => {}) ORDER BY ALL", snapshot.snapshot_id))))
        rows.push_back(std::move(row));
    }
    return rows;
  }

  size_t file_count() { return io::make_storage()->list(dir / "warehouse/main").size(); }

  std::optional<Error> attempt() {
    try {
      run(fmt::format(fmt::runtime(GetParam().statement), fmt::arg("dir", dir.path())));
      return std::nullopt;
    } catch (const Error& error) {
      return error;
    }
  }

  void leave_any_transaction() {
    try {
      run("ROLLBACK");
    } catch (const Error& error) {
      EXPECT_THAT(error.what(), ::testing::HasSubstr("no transaction"));
    }
  }

  TempDir dir;
  Faults faults;
  FaultySqlite sqlite{faults};
  std::shared_ptr<FaultyStorage> storage = std::make_shared<FaultyStorage>(faults);
  session::Connection connection{open_database(dir, storage)};
};

TEST_P(EachFault, LeavesTheOldTableOrTheNew) {
  reset();
  const Rows old_table = state();
  if (const std::optional<Error> error = attempt()) FAIL() << error->what();
  const Rows new_table = state();
  ASSERT_NE(old_table, new_table);

  std::map<std::string, int> outcomes;
  reset();
  for (int operation = 1, reached = 1; reached != 0; ++operation) {
    for (const bool lasting : {false, true}) {
      SCOPED_TRACE(fmt::format("operation {}{}", operation, lasting ? " and all after it" : ""));
      const size_t files_before = file_count();
      storage->cache()->clear();
      faults.arm(operation, lasting);
      const std::optional<Error> error = attempt();
      reached = faults.disarm() ? 1 : 0;
      leave_any_transaction();
      const size_t files_after = file_count();
      const Rows table = state();

      // Upkeep commits first, and says so if it then cannot remove a file.
      if (!error || std::string_view(error->what()).find("could not be removed") != std::string_view::npos) {
        ASSERT_EQ(table, new_table);
        ++outcomes["committed"];
      } else if (error->kind() == ErrorKind::kCommitUnknown) {
        ASSERT_THAT(table, ::testing::AnyOf(old_table, new_table));
        ++outcomes[table == new_table ? "unknown, but committed" : "unknown, and not committed"];
      } else {
        ASSERT_EQ(error->kind(), ErrorKind::kIo) << error->what();
        ASSERT_EQ(table, old_table) << error->what();
        if (!lasting) ASSERT_EQ(files_after, files_before) << error->what();
        ++outcomes["failed"];
      }
      if (table != old_table) reset();
    }
  }
  EXPECT_EQ(outcomes.size(), 4) << fmt::format("{}", outcomes);
  RecordProperty("outcomes", fmt::format("{}", outcomes));
}

INSTANTIATE_TEST_SUITE_P(Commit, EachFault, ::testing::ValuesIn(kCommits),
                         ::testing::PrintToStringParamName());

TEST(PowerCut, KeepsACommitThatWasMadeAgainOnTopOfAnother) {
  const TempDir dir;
  Faults none;
  const auto storage = std::make_shared<FaultyStorage>(none);
  session::Connection late(open_database(dir, storage));
  session::Connection early(open_database(dir, storage));
  late.run("CREATE TABLE t AS SELECT 1 AS id; BEGIN; INSERT INTO t VALUES (3)");
  early.run("INSERT INTO t VALUES (2)");
  late.run("COMMIT");
  storage->lose_unsynced_writes();
  storage->cache()->clear();
  EXPECT_THAT(rows_of(Result(early.run("FROM t ORDER BY id"))), ::testing::ElementsAre("1", "2", "3"));
}

}  // namespace
}  // namespace skipstone::testing
