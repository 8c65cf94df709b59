#include <gmock/gmock.h>

#include "dialect/lexer.h"
#include "dialect/syntax.h"
#include "support/errors.h"

namespace skipstone::sql::syntax {
namespace {

using ::testing::ElementsAre;

template <typename Kind>
Kind parse_as(std::string_view text) {
  return std::get<Kind>(dialect::parse(text).value());
}

void expect_refused(const std::string& text, const std::string& words) {
  EXPECT_THAT([&] { dialect::parse(text); }, testing::fails_with(ErrorKind::kInvalidInput, words))
      << text.substr(0, 200);
}

TEST(Scripts, SplitOnlyAtSemicolonsOutsideQuotesAndComments) {
  EXPECT_THAT(dialect::split_statements(
                  "\xEF\xBB\xBF-- a;\r\nSELECT ';', \";\" /* ; /* ; */ ; */, $x$;$x$, e'\\';';;\n"
                  "SELECT $1, 'it''s;' -- last"),
              ElementsAre("SELECT ';', \";\" /* ; /* ; */ ; */, $x$;$x$, e'\\';'", "SELECT $1, 'it''s;'"));
  EXPECT_THAT(dialect::split_statements("SELECT 'open; SELECT 2"), ElementsAre("SELECT 'open; SELECT 2"));
  EXPECT_TRUE(dialect::is_complete("SELECT 1; -- done"));
  EXPECT_FALSE(dialect::is_complete("SELECT ';"));
  EXPECT_FALSE(dialect::is_complete("SELECT 1; /* ;"));
}

TEST(StatementSyntax, LeavesDuckDbsOwnStatementsAlone) {
  for (const char* text :
       {"", "SELECT 'OPTIMIZE t'", "SHOW TABLES", "SHOW partitions", "DROP TABLE purge",
        "INSERT INTO t VALUES (1)", "ALTER TABLE t DROP partition", "ALTER TABLE t DROP COLUMN a.b",
        "ALTER TABLE t ALTER a TYPE BIGINT", "CREATE TABLE t (a INT) SORTED BY (a)",
        "CREATE TABLE t AS SELECT 1 ORDER BY 1 DESC", "EXPLAIN SELECT 1",
        "WITH a AS (SELECT 1) SELECT 'open"}) {
    EXPECT_FALSE(dialect::parse(text).has_value()) << text;
  }
}

TEST(StatementSyntax, ReadsEveryClauseOfOptimize) {
  const auto statement = parse_as<dialect::Optimize>(
      "/* c */ optimize db.\"My \"\"T\" WHERE a IN (1, 2) AND s = 'SORT BY' sort by (a DESC NULLS FIRST, "
      "s.x)\n"
      "WITH (row_group_rows = 10_000, page_rows => 500, target_file_size = '256MB', max_rewrite = 1GB,\n"
      "      FULL = true, partial_progress = false, dry_run);");
  EXPECT_THAT(statement.table.parts, ElementsAre("db", "My \"T"));
  EXPECT_EQ(statement.where->text, "a IN (1, 2) AND s = 'SORT BY'");
  EXPECT_EQ(statement.layout, dialect::Optimize::Layout::kSort);
  ASSERT_EQ(statement.keys.size(), 2U);
  EXPECT_TRUE(statement.keys[0].descending);
  EXPECT_EQ(statement.keys[0].nulls_first, true);
  EXPECT_EQ(statement.keys[1].column.dotted(), "s.x");
  EXPECT_EQ(statement.row_group_rows, 10000);
  EXPECT_EQ(statement.page_rows, 500);
  EXPECT_EQ(statement.target_file_size, 256 << 20);
  EXPECT_EQ(statement.max_rewrite, 1 << 30);
  EXPECT_TRUE(statement.full && statement.dry_run && !statement.partial_progress);
  EXPECT_EQ(parse_as<dialect::Optimize>("OPTIMIZE t FOR WORKLOAD 'it''s.sql'").workload_file, "it's.sql");
}

TEST(StatementSyntax, PointsAtTheMistake) {
  expect_refused("OPTIMIZE t\n  WHERE s = 'é' ZORDER BY (a b)",
                 "Expected \",\" or \")\", but found b\n\n"
                 "LINE 2:   WHERE s = 'é' ZORDER BY (a b)\n"
                 "                                     ^");
  expect_refused("OPTIMIZE", "Expected a table's name, but the statement ends");
  expect_refused("OPTIMIZE t ZORDER (a)", "Expected BY");
  expect_refused("OPTIMIZE t ZORDER BY (a DESC)", "no direction");
  expect_refused("OPTIMIZE t SORT BY (lower(a))", "not on expressions");
  expect_refused("OPTIMIZE t SORT BY (a) HILBERT BY (a)", "only one of");
  expect_refused("OPTIMIZE t FOR WORKLOAD train.sql", "single quotes");
  expect_refused("OPTIMIZE t WHERE s = 'x", "never closed");
  expect_refused("OPTIMIZE t WHERE (a = 1", "closing bracket");
  expect_refused("OPTIMIZE t WITH (rows = 1)", "or dry_run, but found rows");
  expect_refused("OPTIMIZE t WITH (page_rows = 0)", "above 0");
  expect_refused("OPTIMIZE t WITH (page_rows = 99999999999999999999)", "above 0");
  expect_refused("OPTIMIZE t WITH (page_rows = 9, row_group_rows = 8)", "cannot be above");
  expect_refused("OPTIMIZE t WITH (max_rewrite = 'lots')", "lots");
  expect_refused("OPTIMIZE t WITH (full, full)", "twice");
  expect_refused("ALTER TABLE t DROP PARTITION (a)", "Expected \"=\"");
  expect_refused("INSERT OVERWRITE t PARTITION (a = 1) SELECT 1", "INSERT OVERWRITE PARTITIONS");
}

TEST(StatementSyntax, RefusesWhatIsPastItsLimits) {
  expect_refused("OPTIMIZE t WHERE " + std::string(dialect::kMaxBracketDepth + 1, '('), "nest at most");
  expect_refused("OPTIMIZE t WHERE s = '" + std::string(dialect::kMaxClauseBytes, 'x') + "'",
                 "longer than the limit");
  std::string keys;
  for (size_t i = 0; i < dialect::kMaxListItems; ++i) keys += "a,";
  expect_refused("OPTIMIZE t SORT BY (" + keys + "a)", "at most 1024 items");
}

TEST(StatementSyntax, KeepsPositionsWhenItHandsTextOn) {
  EXPECT_EQ(parse_as<dialect::InsertOverwrite>("INSERT OVERWRITE TABLE t FROM s").native,
            "INSERT INTO            t FROM s");
  EXPECT_TRUE(parse_as<dialect::InsertOverwrite>("WITH s AS (FROM u) INSERT OVERWRITE PARTITIONS t FROM s")
                  .partitions);
  EXPECT_FALSE(parse_as<dialect::InsertOverwrite>("INSERT OVERWRITE partitions VALUES (1)").partitions);
  EXPECT_EQ(parse_as<dialect::DropPurge>("DROP TABLE IF EXISTS t PURGE;").native,
            "DROP TABLE IF EXISTS t      ;");
  const auto create = parse_as<dialect::CreateSorted>("CREATE TABLE t SORTED BY (a DESC) AS FROM s");
  EXPECT_EQ(create.native, "CREATE TABLE t                    AS FROM s");
  EXPECT_EQ(create.keys.text, "a DESC");
}

}  // namespace
}  // namespace skipstone::sql::syntax
