// Random CSV files, read in parts so small that rows and line ends fall on every kind of border.
#include <gtest/gtest.h>

#include <fstream>
#include <random>

#include "base/text.h"
#include "ingest/load/csv_layout.h"
#include "session/connection.h"
#include "support/files.h"

namespace skipstone::testing {
namespace {

using session::CsvChunk;
using session::CsvFault;
using session::CsvScanOptions;
using Table = std::vector<std::vector<std::string>>;

constexpr int kFiles = 500;

class CsvRows : public ::testing::Test {
 protected:
  size_t below(size_t limit) { return random_() % limit; }

  // Writes random rows after a title, and returns them. In one column, an empty line has no cell.
  Table write_file(size_t least_cells, size_t most_cells) {
    static constexpr std::array<std::string_view, 3> kLineEnds = {"\n", "\r\n", "\r"};
    const std::string letters = most_cells == 1 ? "ab1 ,\"" : "ab1 ,\"\n\r";
    std::string_view line_end = kLineEnds[below(kLineEnds.size())];
    std::string text = "title" + std::string(line_end);
    start_ = std::ssize(text);
    Table rows(1 + below(40));
    for (std::vector<std::string>& row : rows) {
      const bool is_last = &row == &rows.back();
      row.resize(most_cells == 1 && is_last ? 1 : least_cells + below(most_cells - least_cells + 1));
      for (std::string& cell : row) {
        for (size_t length = below(6) + (most_cells == 1 ? 1 : 0); length > 0; --length)
          cell += letters[below(letters.size())];
        const bool is_quoted = cell.find_first_of(",\"\r\n") != std::string::npos || below(4) == 0;
        text += (&cell == row.data() ? "" : ",") + (is_quoted ? quote_identifier(cell) : cell);
      }
      if (most_cells > 1) line_end = kLineEnds[below(kLineEnds.size())];
      if (!is_last || below(2) == 0) text += line_end;
      if (most_cells > 1 && below(10) == 0) text += line_end;
    }
    std::ofstream(file_.path, std::ios::binary) << text;
    return rows;
  }

  CsvScanOptions options(size_t columns, bool is_ragged) {
    CsvScanOptions scan{.dialect = {.delimiter = ","},
                        .columns = columns,
                        .is_ragged = is_ragged,
                        .chunk_rows = 2 + below(8)};
    if (columns == 1) scan.null_texts = {""};
    return scan;
  }

  static std::vector<std::string> cells_of(const CsvChunk& chunk, size_t row) {
    std::vector<std::string> cells;
    for (const auto& column : chunk.columns) {
      if (column[row].data() != nullptr) cells.emplace_back(column[row]);
    }
    return cells;
  }

  // Finds the parts, and reads them again as a load does. Both must give the rows.
  void expect_rows(const Table& rows, CsvScanOptions scan, bool is_loaded_ragged) {
    Table found;
    const auto parts =
        ingest::scan_ragged(connection_.context(), file_, start_, static_cast<int64_t>(1 + below(100)), scan,
                            [&](const CsvChunk& chunk, size_t row, int64_t number) {
                              found.resize(number);
                              found.push_back(cells_of(chunk, row));
                              return true;
                            });
    ASSERT_EQ(found, rows);
    scan.is_ragged = is_loaded_ragged;
    Table loaded;
    for (const ingest::CsvPart& part : parts) {
      ASSERT_EQ(part.first_row, std::ssize(loaded));
      session::scan_csv(connection_.context(), file_.path, part.start, part.end, scan,
                        [&](const CsvChunk& chunk) {
                          for (size_t row = 0; row < chunk.size(); ++row)
                            loaded.push_back(cells_of(chunk, row));
                          return true;
                        });
    }
    ASSERT_EQ(loaded, rows);
  }

  TempDir folder_;
  ingest::InputFile file_{.path = folder_ / "a.csv", .name = "a.csv"};
  int64_t start_ = 0;
  session::Connection connection_{
      std::make_shared<session::Database>(Options{.warehouse = folder_ / "warehouse"})};
  std::mt19937 random_{1};
};

TEST_F(CsvRows, EveryRowIsReadOnce) {
  for (int file = 0; file < kFiles && !HasFailure(); ++file) {
    SCOPED_TRACE(file);
    expect_rows(write_file(2, 6), options(2, true), true);
    expect_rows(write_file(3, 3), options(3, true), false);
    expect_rows(write_file(0, 1), options(1, true), true);
  }
}

TEST_F(CsvRows, AQuoteThatIsNeverClosedIsAFault) {
  for (int file = 0; file < kFiles; ++file) {
    write_file(2, 2);
    std::ofstream(file_.path, std::ios::app)
        << (below(2) == 0 ? "\na,\"" : "\n\"") << std::string(below(2), 'b') << std::string(below(3), '\n');
    ASSERT_THROW(session::scan_csv(connection_.context(), file_.path, start_, file_.size(),
                                   options(2, file % 2 == 0), [](const CsvChunk&) { return true; }),
                 CsvFault)
        << "file " << file;
  }
}

}  // namespace
}  // namespace skipstone::testing
