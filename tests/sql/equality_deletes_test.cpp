// Our statements beside a streaming writer, which upserts through equality deletes.
#include "advisor/layout_choice.h"
#include "iceberg/types/arrow_schema.h"
#include "support/sql.h"
#include "table/transaction.h"
#include "write/file_writer.h"

namespace skipstone::testing {
namespace {

using ::testing::ElementsAre;

class EqualityDeletes : public SqlTest {
 protected:
  void SetUp() override { run("CREATE TABLE t (k BIGINT, v VARCHAR)"); }

  table::TablePtr latest() { return table::load_table(catalog, {.table = "t"}); }

  void delete_key(const Value& key) {
    table::Transaction transaction(latest());
    write::Target target = write::target_of(*transaction.table());
    target.schema.fields.resize(1);
    target.spec = transaction.table()->metadata().spec(0);  // unpartitioned, so it reaches every partition
    const iceberg::Field& column = target.schema.fields.front();
    write::FileWriter writer(target, {}, {});
    writer.write(arrow::RecordBatch::Make(iceberg::to_arrow(target.schema), 1,
                                          {iceberg::repeat_value(key, column.type, 1)}));
    iceberg::DataFile file = *writer.finish();
    file.content = iceberg::FileContent::kEqualityDeletes;
    file.equality_ids = {column.id};
    transaction.change_rows({.added = {file}});
    transaction.commit();
  }
  void delete_key(int64_t key) { delete_key(Value::integer(key)); }

  std::string delete_files() { return latest()->current_snapshot()->summary.at("total-delete-files"); }

  table::CatalogPtr catalog = catalog::open_warehouse({.folder = dir / "warehouse"});
};

TEST_F(EqualityDeletes, OnlyANullKeyDeletesRowsWhoseKeyIsNull) {
  run("INSERT INTO t (k) VALUES (1), (NULL), (2)");
  delete_key(2);
  EXPECT_THAT(sorted_rows("SELECT k FROM t"), ElementsAre("1", "NULL"));
  delete_key(Value());
  EXPECT_THAT(rows("SELECT k FROM t"), ElementsAre("1"));
}

TEST_F(EqualityDeletes, OfDifferentAgesKeepTheirReachThroughOptimize) {
  run("INSERT INTO t VALUES (5, 'first')");
  delete_key(5);
  run("INSERT INTO t VALUES (5, 'second')");
  delete_key(6);
  for (const char* statement : {"SELECT 1", "OPTIMIZE t", "OPTIMIZE t WITH (full = true)"}) {
    run(statement);
    EXPECT_THAT(rows("FROM t"), ElementsAre("5|second")) << statement;
  }
  EXPECT_EQ(delete_files(), "0");
}

TEST_F(EqualityDeletes, ThatCommitDuringOptimizeStillApplyAfterIt) {
  run("INSERT INTO t VALUES (1, 'old'), (2, 'old'); INSERT INTO t VALUES (3, 'old')");
  const table::TablePtr at_start = latest();
  delete_key(2);
  delete_key(3);
  run("INSERT INTO t VALUES (2, 'new')");
  EXPECT_EQ(advisor::optimize(*at_start, {.full = true}, {}).files_removed, 2);
  EXPECT_THAT(sorted_rows("FROM t"), ElementsAre("1|old", "2|new"));
  run("OPTIMIZE t WITH (full = true)");
  EXPECT_THAT(sorted_rows("FROM t"), ElementsAre("1|old", "2|new"));
  EXPECT_EQ(delete_files(), "0");
}

TEST_F(EqualityDeletes, AreNotUndoneByOurUpdatesOrByDroppingTheirColumn) {
  run("INSERT INTO t VALUES (1, 'a'), (2, 'b'), (3, 'c'); INSERT INTO t VALUES (2, 'd'), (4, 'e')");
  delete_key(2);
  run("UPDATE t SET k = 2 WHERE k = 1");
  EXPECT_THAT(sorted_rows("FROM t"), ElementsAre("2|a", "3|c", "4|e"));
  run("ALTER TABLE t DROP k");
  EXPECT_THAT(sorted_rows("FROM t"), ElementsAre("a", "c", "e"));
}

TEST_F(EqualityDeletes, OfAWholePartitionLeaveItsValueInNoManifestAfterOptimizeAndExpiry) {
  run("ALTER TABLE t SET PARTITIONED BY (v); INSERT INTO t VALUES (1, 'kept'), (2, 'secret')");
  delete_key(2);
  EXPECT_EQ(advisor::optimize(*latest(), {.full = true}, {}).delete_files_removed, 1);
  run("CALL expire_snapshots('t', older_than => '2999-01-01')");

  const table::TablePtr table = latest();
  ASSERT_EQ(table->metadata().snapshots.size(), 1);
  std::vector<std::string> partitions;
  for (const auto& manifest : iceberg::read_manifest_list(*table->storage(), *table->current_snapshot())) {
    for (const auto& entry : iceberg::read_manifest(*table->storage(), manifest, table->metadata()))
      partitions.push_back(entry.file.partition.at(0).as_bytes());
  }
  EXPECT_THAT(partitions, ElementsAre("kept"));
}

TEST_F(EqualityDeletes, AreTheOnlyDeletesThatOptimizeCommitsBeside) {
  run("ALTER TABLE t SET ('write.delete.mode' = 'merge-on-read'); INSERT INTO t (k) VALUES (1), (2), (3)");
  const table::TablePtr at_start = latest();
  run("DELETE FROM t WHERE k = 3");
  EXPECT_THAT([&] { advisor::optimize(*at_start, {.full = true}, {}); },
              fails_with(ErrorKind::kConflict, "deleted rows from"));
  EXPECT_THAT(sorted_rows("SELECT k FROM t"), ElementsAre("1", "2"));
}

}  // namespace
}  // namespace skipstone::testing
