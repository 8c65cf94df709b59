// Transactions that begin on the same version, and commit one after the other.
#include "support/tables.h"
#include "table/upkeep.h"

namespace skipstone::table {
namespace {

using iceberg::TableMetadata;
using testing::fails_with;

class Commit : public testing::TableTest {
 protected:
  static auto conflicts(const std::string& words) { return fails_with(ErrorKind::kConflict, words); }
  static auto committing(Transaction& transaction) {
    return [&transaction] { transaction.commit(); };
  }
  static prune::Predicate key_is(int64_t key) {
    return prune::Predicate::column(kKey, prune::ValueSet::equal_to(Value::integer(key)));
  }

  Transaction rewrite(const std::string& label, const std::string& as, int64_t key = 0) {
    Transaction transaction = begin();
    transaction.replace({{data(as, key)}, {files.at(label)}});
    return transaction;
  }
  void partition_by(std::vector<PartitionTerm> terms) {
    Transaction transaction = begin();
    transaction.set_partitioning(std::move(terms));
    transaction.commit();
  }
  size_t orphans() {
    return remove_orphan_files(latest(), {.older_than_ms = INT64_MAX, .dry_run = true}).size();
  }
};

TEST_F(Commit, AppendsNeverConflictAndARetryLeavesNothingBehind) {
  create();
  Transaction late = begin();
  late.append({data("b")});
  late.append({data("c")});
  add({data("a")});
  EXPECT_EQ(scanned(late.table()->plan()), "b c");
  const TablePtr table = late.commit();
  EXPECT_EQ(scanned(), "a b c");
  EXPECT_EQ(table->plan().tasks.back().entry.sequence_number, 3);
  EXPECT_EQ(summary("total-records"), "30");
  EXPECT_EQ(orphans(), 0);
  // Time travel never shows the middle of a transaction.
  EXPECT_EQ(table->metadata().snapshot_log.size(), 2);
  EXPECT_EQ(scanned(table->plan(table->snapshot_at(table->current_snapshot()->timestamp_ms - 1))), "a");
}

TEST_F(Commit, AnAbortRemovesWhatWasWrittenButNotWhatWasAdopted) {
  create();
  DataFile adopted = data("own");
  EXPECT_THAT([&] { begin().adopt({adopted}); }, fails_with(ErrorKind::kInvalidInput, "own files"));
  storage->remove(adopted.path);
  storage->write(adopted.path = dir / "users.parquet", "");
  {
    Transaction transaction = begin();
    transaction.append({data("a")});
    transaction.adopt({adopted});
  }
  EXPECT_EQ(orphans(), 0);
  EXPECT_TRUE(storage->exists(adopted.path));
}

TEST_F(Commit, ARefusedCallLeavesTheRestOfTheTransactionStanding) {
  create();
  Transaction transaction = begin();
  transaction.append({data("a")});
  EXPECT_ANY_THROW(transaction.change_rows({{data("b")}, {DataFile{.path = "unknown"}}}));
  EXPECT_ANY_THROW(transaction.set_properties({{"a", "1"}, {"gc.enabled", "maybe"}}));
  EXPECT_TRUE(transaction.commit()->metadata().properties.empty());
  EXPECT_EQ(scanned(), "a");
  EXPECT_EQ(orphans(), 0);
}

TEST_F(Commit, OfTwoCreatorsTheSecondConflictsAndSparesTheFirstsFiles) {
  Transaction second = Transaction::create(catalog, name, definition());
  create();
  add({data("a")});
  second.append({data("b")});
  EXPECT_THAT(committing(second), conflicts("already exists"));
  EXPECT_EQ(scanned(), "a");
  EXPECT_EQ(orphans(), 0);
}

TEST_F(Commit, ARewriteCommitsBesideAppendsAndDeletesFromOtherFiles) {
  create();
  add({data("a"), data("b")});
  Transaction optimize = rewrite("a", "x");
  add({data("c"), position_deletes("d", "b")});
  optimize.commit();
  EXPECT_EQ(scanned(), "b-d c x");
  EXPECT_EQ(latest()->current_snapshot()->operation, "replace");
}

TEST_F(Commit, ARewriteNeverBringsBackADeletedRow) {
  for (const char* version : {"2", "3"}) {
    name.table = version;
    create({{"format-version", version}});
    add({data("a"), data("b")});
    Transaction after_marks = rewrite("a", "x");
    Transaction after_removal = rewrite("b", "y");
    change({{position_deletes("d", "a")}, {files["b"]}});
    EXPECT_THAT(committing(after_marks), conflicts("deleted rows from"));
    EXPECT_THAT(committing(after_removal), conflicts("removed or rewritten"));
    EXPECT_EQ(scanned(), "a-d");
    EXPECT_EQ(orphans(), 0);
  }
}

TEST_F(Commit, ADeleteFromAFileThatWasRewrittenMeanwhileConflicts) {
  create();
  add({data("a")});
  Transaction deletion = begin();
  deletion.change_rows({.added = {position_deletes("d", "a")}});
  rewrite("a", "x").commit();
  EXPECT_THAT(committing(deletion), conflicts("removed or rewritten"));
}

TEST_F(Commit, ARewriteDoesNotKeepADeleteThatWasRolledBack) {
  create();
  const int64_t whole = add({data("a")});
  add({position_deletes("d", "a")});
  Transaction optimize = rewrite("a", "x");
  roll_back(whole);
  EXPECT_THAT(committing(optimize), conflicts("which rows are deleted"));
  EXPECT_EQ(scanned(), "a");
}

TEST_F(Commit, AConcurrentEqualityDeleteReachesRewrittenRowsAndAnEarlierOneIsSpent) {
  create();
  add({data("a", 5)});
  add({equality_deletes("early", 5)});
  Transaction optimize = rewrite("a", "x", 5);
  add({equality_deletes("late", 5), data("upserted", 5)});
  optimize.commit();
  EXPECT_EQ(scanned(), "upserted x-late");
  EXPECT_EQ(summary("total-delete-files"), "1");
}

TEST_F(Commit, ARewriteThatWouldMoveRowsOutOfAnEqualityDeletesReachConflicts) {
  create({}, {{"region"}});
  add({data("a", 5)});
  const DataFile under_old_spec = equality_deletes("e", 5);
  partition_by({{"k"}});
  Transaction optimize = rewrite("a", "x", 5);
  add({under_old_spec});
  EXPECT_THAT(committing(optimize), conflicts("deleted rows from"));
}

TEST_F(Commit, ACopyOnWriteChangeConflictsWithAnEqualityDelete) {
  create();
  add({data("a", 5)});
  Transaction update = begin();
  update.change_rows({{data("x", 5)}, {files["a"]}});
  add({equality_deletes("e", 5)});
  EXPECT_THAT(committing(update), conflicts("deleted rows from"));
}

TEST_F(Commit, WhatWasReadConflictsWithChangesToItButNotWithRewrites) {
  create();
  add({data("a", 1), data("b", 2)});
  const auto reader_of = [&](int64_t key) {
    Transaction transaction = begin();
    transaction.depends_on(key_is(key));
    transaction.append({data(fmt::format("from{}", key), 100)});
    return transaction;
  };
  Transaction of_rewritten = reader_of(1);
  Transaction of_deleted = reader_of(2);
  Transaction of_inserted = reader_of(3);
  add({data("c", 3)});
  rewrite("a", "x", 1).commit();
  add({position_deletes("d", "b")});
  // Rewrites must not hide the changes before them.
  rewrite("b", "y", 2).commit();
  rewrite("c", "z", 3).commit();
  EXPECT_THAT(committing(of_deleted), conflicts("rows that this transaction read"));
  EXPECT_THAT(committing(of_inserted), conflicts("rows that this transaction read"));
  of_rewritten.commit();
  EXPECT_EQ(scanned(), "x y z from1");
}

TEST_F(Commit, WhatWasReadConflictsWithARollback) {
  create();
  const int64_t first = add({data("a", 1)});
  add({data("b", 2)});
  Transaction transaction = begin();
  transaction.depends_on(key_is(2));
  transaction.append({data("c", 9)});
  roll_back(first);
  EXPECT_THAT(committing(transaction), conflicts("rows that this transaction read"));
}

TEST_F(Commit, AnAppendOutlivesTheExpiryOfTheSnapshotThatItBeganOn) {
  create();
  add({data("a")});
  Transaction append = begin();
  Transaction deletion = begin();
  add({data("b")});
  expire_snapshots(latest(), {.older_than_ms = INT64_MAX});
  latest()->storage()->cache()->clear();
  append.append({data("c")});
  append.commit();
  EXPECT_THAT([&] { deletion.change_rows({.removed = {files["a"]}}); }, conflicts("expired"));
  EXPECT_EQ(scanned(), "a b c");
}

TEST_F(Commit, RowsConflictOnlyWithSchemaChangesThatTheyMayNotFit) {
  create();
  const auto appending = [&](const std::string& label) {
    Transaction transaction = begin();
    transaction.append({data(label)});
    return transaction;
  };
  Transaction fits = appending("a");
  Transaction may_hold_null = appending("b");
  Transaction alteration = begin();
  alteration.change_schema(AddColumn{.field = {.name = "mine"}});
  alter(AddColumn{.field = {.name = "theirs"}});
  fits.commit();
  EXPECT_THAT(committing(alteration), conflicts("changed the columns"));
  alter(SetRequired{{"region"}, true});
  EXPECT_THAT(committing(may_hold_null), conflicts("region NOT NULL"));

  Transaction replaced = appending("c");
  Transaction::create(catalog, name, definition(), true).commit();
  EXPECT_THAT(committing(replaced), conflicts("replaced all"));
  EXPECT_EQ(scanned(), "");

  Transaction recreated = appending("d");
  drop_table(catalog, name);
  create();
  EXPECT_THAT(committing(recreated), conflicts("another table"));
}

TEST_F(Commit, AnOverwriteAlsoReplacesWhatArrivedMeanwhile) {
  create({}, {{"region"}});
  add({data("a", 0, 1), data("b", 0, 2)});
  Transaction partitions = begin();
  partitions.replace_partitions({data("x", 0, 1)});
  Transaction all = begin();
  all.overwrite({data("y", 0, 3)});
  add({data("c", 0, 1), position_deletes("d", "b")});
  partitions.commit();
  EXPECT_EQ(scanned(), "b-d x");
  all.commit();
  EXPECT_EQ(scanned(), "y");
  EXPECT_EQ(summary("total-delete-files"), "0");
}

TEST_F(Commit, ADeletionVectorSupersedesEarlierDeletes) {
  create();
  add({data("a")});
  add({position_deletes("file", "a")});
  Transaction upgrade = begin();
  upgrade.set_properties({{"format-version", "3"}});
  upgrade.commit();
  add({position_deletes("first", "a")});
  add({position_deletes("second", "a")});
  EXPECT_EQ(scanned(), "a-second");
  EXPECT_EQ(summary("total-delete-files"), "1");
}

TEST_F(Commit, MergedManifestsKeepOrderSequenceNumbersAndRowIds) {
  create({{"format-version", "3"}, {"commit.manifest.min-count-to-merge", "4"}});
  constexpr int kCommits = 24;
  for (int i = 0; i < kCommits; i += 2) {
    Transaction retried = begin();
    retried.append({data(std::to_string(i + 1))});
    add({data(std::to_string(i))});
    const TablePtr table = retried.commit();
    EXPECT_LE(manifests_of(*storage, *table->current_snapshot())->size(), 4);
  }
  const std::vector<FileTask> tasks = latest()->plan().tasks;
  ASSERT_EQ(tasks.size(), kCommits);
  int64_t next_row_id = 0;
  for (int i = 0; i < kCommits; ++i) {
    EXPECT_EQ(label_of(tasks[i].file().path), std::to_string(i));
    EXPECT_EQ(tasks[i].entry.sequence_number, i + 1);
    const iceberg::Snapshot& adder = latest()->snapshot(*tasks[i].entry.snapshot_id);
    EXPECT_TRUE(scanned(latest()->plan(adder)).ends_with(std::to_string(i)));
    EXPECT_EQ(tasks[i].file().first_row_id, latest()->plan(adder).tasks.back().file().first_row_id);
    EXPECT_GE(tasks[i].file().first_row_id, next_row_id);
    next_row_id = *tasks[i].file().first_row_id + 10;
  }
  EXPECT_GE(latest()->metadata().next_row_id, next_row_id);
  EXPECT_EQ(orphans(), 0);
}

TEST_F(Commit, StateIsCarriedFromSnapshotToSnapshotUntilItIsEnded) {
  create();
  const auto mark = [&](const std::string& value) {
    Transaction transaction = begin();
    transaction.append({}, {{"skipstone.state.mark", value}, {"once", value}});
    transaction.commit();
  };
  mark("7");
  add({data("a")});
  EXPECT_EQ(summary("skipstone.state.mark"), "7");
  EXPECT_EQ(summary("once"), "none");
  mark("");
  EXPECT_EQ(summary("skipstone.state.mark"), "none");
}

TEST_F(Commit, KeepsWhatItDoesNotUnderstand) {
  create();
  const int64_t first = add({data("a")});
  edit([&](TableMetadata& table) {
    table.unknown_json = R"({"future":[1]})";
    table.snapshots[0].unknown_json = R"({"signed":true})";
    table.properties["theirs"] = "1";
    table.refs["audit"] = {.snapshot_id = first, .is_tag = true, .unknown_json = R"({"why":"x"})"};
    table.refs["main"].min_snapshots_to_keep = 9;
    table.statistics = {{first, "s.puffin", 1, R"({"blob-metadata":[]})"}};
  });
  TableMetadata before = latest()->metadata();
  before.refs["main"].snapshot_id = remove("a");
  const TableMetadata after = *catalog::read_metadata(*storage, latest()->metadata_location());
  EXPECT_EQ(after.unknown_json, before.unknown_json);
  EXPECT_EQ(after.snapshots[0], before.snapshots[0]);
  EXPECT_EQ(after.properties, before.properties);
  EXPECT_EQ(after.refs, before.refs);
  EXPECT_EQ(after.statistics, before.statistics);
}

TEST_F(Commit, IsRetriedAsOftenAsTheTableSaysWhenAWriterThatTakesNoTurnsKeepsWinning) {
  create({{"commit.retry.num-retries", "3"}, {"commit.retry.min-wait-ms", "0"}});
  const auto overtaken = [&](int times) {
    Transaction transaction = begin();
    transaction.append({data(std::to_string(times))});
    transaction.require([this, left = std::make_shared<int>(times)](const Table& /*table*/) {
      const auto version = catalog->load(name);
      if ((*left)-- > 0) catalog->commit(name, &*version, *version->metadata);
    });
    return transaction;
  };
  // The first time is before the commit begins.
  overtaken(4).commit();
  Transaction hopeless = overtaken(5);
  EXPECT_THAT(committing(hopeless), conflicts("every attempt"));
  EXPECT_EQ(scanned(), "4");
  EXPECT_EQ(orphans(), 0);
}

}  // namespace
}  // namespace skipstone::table
