#include "dialect/spelling.h"

#include "support/errors.h"

namespace skipstone::testing {
namespace {

using ::testing::ElementsAre;
using enum OptimizeRequest::Layout;

TEST(OptimizeRequest, BecomesAStatementWhoseNamesStayText) {
  const dialect::Optimize statement =
      dialect::optimize_request({.table = R"(sales."a.b")",
                                 .layout = kSort,
                                 .columns = {"order DESC NULLS FIRST, s.x", "a); --"},
                                 .where = "a > 1 -- odd",
                                 .dry_run = true,
                                 .options = {{"max_rewrite", "1KiB"}}});
  EXPECT_THAT(statement.table.parts, ElementsAre("sales", "a.b"));
  ASSERT_EQ(statement.keys.size(), 3);
  EXPECT_THAT(statement.keys[0].column.parts, ElementsAre("order"));
  EXPECT_TRUE(statement.keys[0].descending && statement.keys[0].nulls_first == true);
  EXPECT_THAT(statement.keys[1].column.parts, ElementsAre("s", "x"));
  EXPECT_THAT(statement.keys[2].column.parts, ElementsAre("a); --"));
  EXPECT_EQ(statement.where->text, "(a > 1)");
  EXPECT_TRUE(statement.dry_run);
  EXPECT_EQ(statement.max_rewrite, 1024);
}

TEST(OptimizeRequest, IsRefusedWhereTheStatementWouldBe) {
  const auto expect_refused = [](const OptimizeRequest& request, const char* words) {
    EXPECT_THAT([&] { dialect::optimize_request(request); }, fails_with(ErrorKind::kInvalidInput, words));
  };
  expect_refused({.table = "t", .layout = kZOrder, .columns = {"a DESC"}}, "no direction");
  expect_refused({.table = "t", .layout = kSort}, "not a name");
  expect_refused({.table = "t", .where = "true; DROP TABLE t"}, "the end of a condition");
  expect_refused({.table = "t", .options = {{"page_rows", "0"}}}, "above 0");
  expect_refused({.table = "t", .options = {{"full) SORT BY (a", "true"}}}, "row_group_rows, page_rows");
}

}  // namespace
}  // namespace skipstone::testing
