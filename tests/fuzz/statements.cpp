// The statements that we parse ourselves.
#include "dialect/syntax.h"
#include "target.h"

namespace skipstone::fuzz {

std::vector<std::string> seeds() {
  return {
      "OPTIMIZE a.\"b \"\"c\" WHERE (x > 1 AND s = 'it''s') SORT BY (a DESC NULLS FIRST, b.c);",
      "optimize t zorder by (a, b) with (row_group_rows = 10, page_rows = 2, target_file_size = '1.5 GiB')",
      "OPTIMIZE t HILBERT BY (a) WITH (max_rewrite = '10GB', full = true, partial_progress, dry_run = false)",
      "OPTIMIZE t /* a /* nested */ note */ FOR WORKLOAD 'q.sql' -- the end",
      "OPTIMIZE t WHERE s = $tag$ ) $tag$ OR s = E'\\'' OR l = [1, {'a': 2}]",
      "SHOW PARTITIONS t PARTITION (k = 1, d = DATE '2020-01-01')",
      "ALTER TABLE t DROP IF EXISTS PARTITION (k = 'é', j = NULL), PARTITION (k = 2)",
      "ALTER TABLE t ALTER COLUMN s.x TYPE DECIMAL(10, 2)",
      "ALTER TABLE t ALTER COLUMN s.x DROP NOT NULL",
      "SHOW CREATE TABLE t",
      "EXPLAIN SKIPPING SELECT * FROM t WHERE a = 1",
      "INSERT OVERWRITE PARTITIONS t SELECT 1",
      "WITH s AS (SELECT 1) INSERT OVERWRITE TABLE t FROM s",
      "DROP TABLE IF EXISTS t PURGE",
      "CREATE OR REPLACE TABLE t (a INT) PARTITIONED BY (bucket(4, a)) SORTED BY (a DESC) WITH ('k' = 'v')"};
}

void run(std::string_view input) {
  dialect::point_at(input, input.size() / 2, "a problem");
  const auto statement = dialect::parse(input);
  const auto* optimize = statement ? std::get_if<dialect::Optimize>(&*statement) : nullptr;
  if (optimize == nullptr) return;
  if (optimize->where) {
    expect(input.substr(optimize->where->offset).starts_with(optimize->where->text),
           "a fragment is where it says");
  }
  const auto again = dialect::parse("OPTIMIZE " + optimize->table.quoted());
  expect(std::get<dialect::Optimize>(again.value()).table.parts == optimize->table.parts,
         "a quoted name is read as the same name");
}

}  // namespace skipstone::fuzz
