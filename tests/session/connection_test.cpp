// What the connections of one database share, what each has to itself, and what it says of its commits.
#include "session/connection.h"

#include <fstream>

#include "sql/context.h"
#include "support/faults.h"
#include "support/sql.h"
#include "support/waiting.h"

namespace skipstone::testing {
namespace {

using session::Connection;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsEmpty;

constexpr const char* kEndless = "SELECT count(*) FROM range(1000000000000) r(i) WHERE hash(i) % 100 = 0";

// The first column of each row.
Rows column(Connection& connection, const std::string& sql) {
  Rows cells;
  const auto result = connection.run(sql);
  while (const auto batch = result->next(ValueFormat::kText)) {
    for (const auto& cell : static_cast<const arrow::StringArray&>(*batch->column(0)))
      cells.emplace_back(cell.value_or("NULL"));
  }
  return cells;
}

// Calls `before_removing` as upkeep turns to the files, which is after its commit.
class WatchedStorage : public FaultyStorage {
 public:
  using FaultyStorage::FaultyStorage;

  void remove(const std::string& location) override {
    if (before_removing && location.ends_with(".parquet")) before_removing();
    FaultyStorage::remove(location);
  }

  std::function<void()> before_removing;
};

class Connections : public ::testing::Test {
 protected:
  std::shared_ptr<session::Database> open(std::shared_ptr<io::Storage> files) {
    return std::make_shared<session::Database>(
        Options{.warehouse = dir / "warehouse",
                .threads = 2,
                .temp_dir = dir.path(),
                .track_query_progress = true,
                .on_notice = [this](const std::string& notice) { notices.push_back(notice); }},
        std::move(files));
  }

  // How many commits `first` makes in running the script, whether or not that fails.
  int64_t commits_of(const std::string& script) {
    const int64_t before = first.commits();
    try {
      first.run(script);
    } catch (const Error& error) {
      failures.emplace_back(error.what());
    }
    return first.commits() - before;
  }

  TempDir dir;
  std::vector<std::string> notices;
  std::vector<std::string> failures;
  Faults faults;
  std::shared_ptr<WatchedStorage> storage = std::make_shared<WatchedStorage>(faults);
  std::shared_ptr<session::Database> database = open(storage);
  Connection first{database};
  Connection second{database};
};

TEST_F(Connections, ShareThreadsAndTheMemoryLimit) {
  first.run("SET memory_limit = '1GiB'; SET threads = 3");
  const Resources resources = sql::resources_of(second.context());
  EXPECT_EQ(resources.threads, 3);
  EXPECT_EQ(resources.memory->limit(), int64_t{512} << 20);
  EXPECT_EQ(resources.memory, sql::resources_of(first.context()).memory);
  EXPECT_EQ(resources.executor, storage->executor());
}

TEST_F(Connections, RunFewerThreadsOnlyWhileTheLimitIsTooSmallForAll) {
  const std::string threads = "SELECT current_setting('threads')";
  first.run("SET threads = 4; SET memory_limit = '100MB'");
  EXPECT_THAT(column(second, threads), ElementsAre("1"));
  first.run("PRAGMA memory_limit = '2GB'");
  EXPECT_THAT(column(second, threads), ElementsAre("4"));
  first.run("PRAGMA threads = 3");
  EXPECT_THAT(column(second, threads), ElementsAre("3"));
}

TEST_F(Connections, ShareTheCacheWithEachOtherAndWithNoOtherDatabase) {
  first.run("CREATE TABLE t AS FROM range(1000) r(i)");
  const auto reads_of = [](Connection& connection) {
    const io::Counters& counters = sql::storage_of(connection.context())->counters();
    const int64_t before = counters.read_requests;
    EXPECT_THAT(column(connection, "SELECT sum(i) FROM t"), ElementsAre("499500"));
    return counters.read_requests - before;
  };
  const auto other_database = open(nullptr);
  Connection cold(other_database);
  Connection warm(other_database);
  reads_of(first);
  const int64_t cold_reads = reads_of(cold);
  EXPECT_LT(reads_of(warm), cold_reads);
}

TEST_F(Connections, ShareTheLogOfQueries) {
  first.run("CREATE TABLE t AS FROM range(10) r(i); FROM t WHERE i = 7");
  EXPECT_THAT(column(second, "SELECT filter FROM table_workload('t')"), ElementsAre(HasSubstr("7")));
}

TEST_F(Connections, HaveTheirOwnTransactions) {
  first.run("CREATE TABLE t (a INT); BEGIN; FROM t");
  EXPECT_TRUE(first.in_transaction());
  EXPECT_FALSE(first.has_uncommitted_changes());
  first.run("INSERT INTO t VALUES (1)");
  EXPECT_TRUE(first.has_uncommitted_changes());
  EXPECT_FALSE(second.in_transaction());
  EXPECT_THAT(column(second, "FROM t"), IsEmpty());

  second.run("INSERT INTO t VALUES (2)");
  EXPECT_THAT(column(first, "FROM t"), ElementsAre("1"));
  first.run("ROLLBACK");
  EXPECT_FALSE(first.in_transaction() || first.has_uncommitted_changes());
  EXPECT_THAT(column(first, "FROM t"), ElementsAre("2"));
}

TEST_F(Connections, HaveTheirOwnProgressAndInterrupt) {
  auto first_query = std::async(std::launch::async, [&] { first.run(kEndless); });
  EXPECT_TRUE(eventually([&] { return first.progress().phase == "Running"; }));
  EXPECT_EQ(second.progress().phase, "");
  second.run("CREATE TABLE t AS FROM range(10) r(i); OPTIMIZE t SORT BY (i)");

  auto second_query = std::async(std::launch::async, [&] { second.run(kEndless); });
  EXPECT_TRUE(eventually([&] { return second.progress().phase == "Running"; }));
  second.interrupt();
  EXPECT_THAT([&] { result_of(second_query); }, fails_with(ErrorKind::kCancelled, "Interrupted"));
  EXPECT_EQ(first.progress().phase, "Running");

  first.interrupt();
  EXPECT_THAT([&] { result_of(first_query); }, fails_with(ErrorKind::kCancelled, "Interrupted"));
}

TEST_F(Connections, CountTheirOwnCommitsOfEveryKind) {
  for (const char* change :
       {"CREATE SCHEMA s", "CREATE TABLE t AS SELECT 1 a", "INSERT INTO t VALUES (2) RETURNING a",
        "BEGIN; INSERT INTO t VALUES (3); DELETE FROM t WHERE a = 1; COMMIT", "OPTIMIZE t SORT BY (a)",
        "CALL expire_snapshots('t', older_than => '2999-01-01')", "ANALYZE t", "ALTER TABLE t RENAME TO u",
        "DROP SCHEMA s"})
    EXPECT_EQ(commits_of(change), 1) << change;
  for (const char* no_change :
       {"FROM u", "DELETE FROM u WHERE a = 99", "BEGIN; INSERT INTO u VALUES (4); ROLLBACK",
        "OPTIMIZE u WITH (dry_run)", "CREATE TEMP TABLE v AS FROM u"})
    EXPECT_EQ(commits_of(no_change), 0) << no_change;
  EXPECT_THAT(failures, IsEmpty());

  EXPECT_EQ(commits_of("INSERT INTO u VALUES ('x')"), 0);
  EXPECT_EQ(commits_of("DROP TABLE u PURGE; SELEC"), 1);
  EXPECT_EQ(failures.size(), 2);
  EXPECT_EQ(second.commits(), 0);
}

TEST_F(Connections, AnInterruptAfterTheCommitNeverPassesForNoChange) {
  for (const char* upkeep :
       {"CALL expire_snapshots('t', older_than => '2999-01-01')", "DROP TABLE t PURGE"}) {
    storage->before_removing = nullptr;
    first.run("CREATE OR REPLACE TABLE t AS SELECT 1 a; INSERT OVERWRITE t VALUES (2)");
    int interrupts = 0;
    storage->before_removing = [&] {
      ++interrupts;
      first.interrupt();
    };
    EXPECT_EQ(commits_of(upkeep), 1) << upkeep;
    EXPECT_GT(interrupts, 0) << upkeep;
  }
  EXPECT_THAT(failures, ::testing::Each(HasSubstr("had committed")));
}

TEST_F(Connections, RunOptimizeWithoutItsText) {
  first.run("CREATE TABLE t AS SELECT 2 a; INSERT INTO t VALUES (1)");
  const rewrite::OptimizeResult result =
      first.optimize({.table = {{"t"}}, .layout = rewrite::Clustering::kSort, .keys = {{.column = {{"a"}}}}});
  EXPECT_EQ(result.files_removed, 2);
  EXPECT_THAT(column(second, "FROM t"), ElementsAre("1", "2"));
  EXPECT_THAT([&] { first.optimize({.table = {{"t"}}, .where = dialect::Fragment{"b = 1"}}); },
              fails_with(ErrorKind::kInvalidInput, "\"b\""));
}

TEST_F(Connections, AFailureOfWhatFollowsACommitIsOnlyANotice) {
  first.run("CREATE TABLE t WITH ('skipstone.optimize.after-write' = true) AS SELECT 0 a");
  std::ofstream(column(first, "SELECT file_path FROM table_files('t')").at(0)) << "damaged";
  storage->cache()->clear();
  notices.clear();
  for (int row = 1; row < 20 && notices.empty(); ++row) EXPECT_EQ(commits_of("INSERT INTO t VALUES (1)"), 1);
  EXPECT_THAT(failures, IsEmpty());
  EXPECT_THAT(notices, ElementsAre(HasSubstr("The write is committed, but the OPTIMIZE after it failed")));
}

}  // namespace
}  // namespace skipstone::testing
