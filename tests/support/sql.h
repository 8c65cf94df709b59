// A fixture that runs SQL through the public API, on a new warehouse.
#pragma once

#include <arrow/api.h>
#include <fmt/format.h>
#include <fmt/ranges.h>
#include <gmock/gmock.h>

#include <algorithm>
#include <string>
#include <vector>

#include "skipstone/warehouse.h"
#include "support/errors.h"
#include "support/files.h"

namespace skipstone::testing {

using Rows = std::vector<std::string>;

// Each row as "1|a|NULL".
inline Rows rows_of(Result result) {
  Rows rows;
  while (const auto batch = result.next(ValueFormat::kText)) {
    for (int64_t row = 0; row < batch->num_rows(); ++row) {
      std::vector<std::string_view> cells;
      for (const auto& column : batch->columns()) {
        const auto& texts = static_cast<const arrow::StringArray&>(*column);
        cells.push_back(texts.IsNull(row) ? "NULL" : texts.GetView(row));
      }
      rows.push_back(fmt::to_string(fmt::join(cells, "|")));
    }
  }
  return rows;
}

class SqlTest : public ::testing::Test {
 protected:
  Options options() const { return {.warehouse = dir / "warehouse", .threads = 2, .temp_dir = dir.path()}; }
  // Another connection to the same warehouse. Times are shown in UTC.
  Warehouse connect() const { return connect(options()); }
  static Warehouse connect(const Options& options) {
    Warehouse connection(options);
    connection.run("SET TimeZone = 'UTC'");
    return connection;
  }

  Result run(const std::string& sql) { return warehouse.run(sql); }
  Rows rows(const std::string& sql) { return rows_of(run(sql)); }
  Rows sorted_rows(const std::string& sql) {
    Rows result = rows(sql);
    std::ranges::sort(result);
    return result;
  }
  // The rows on one line each: for a single row, just that row.
  std::string value(const std::string& sql) { return fmt::to_string(fmt::join(rows(sql), "\n")); }
  // EXPECT_THAT(running("..."), fails_with(ErrorKind::kNotFound, "words"));
  auto running(const std::string& sql) {
    return [this, sql] { run(sql); };
  }

  TempDir dir;
  Warehouse warehouse = connect();
};

}  // namespace skipstone::testing
