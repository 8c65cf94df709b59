// Random files, scanned with buffers so small that rows and line ends fall on every kind of border.
#include "session/csv_scanner.h"

#include <gtest/gtest.h>

#include <fstream>
#include <random>

#include "base/text.h"
#include "session/connection.h"
#include "support/files.h"

namespace skipstone::testing {
namespace {

using session::CsvChunk;
using session::CsvFault;
using session::CsvScanner;
using session::CsvScanOptions;
using Table = std::vector<std::vector<std::string>>;

constexpr int kFiles = 1500;

class CsvScannerTest : public ::testing::Test {
 protected:
  size_t below(size_t limit) { return random_() % limit; }

  // Writes a file of random rows after a title, and returns them.
  Table write_file(CsvScanOptions& options, bool has_quoted_line_ends, bool is_ragged) {
    static constexpr std::array<std::string_view, 3> kLineEnds = {"\n", "\r\n", "\r"};
    const std::string letters = has_quoted_line_ends ? "ab1 ,\"\n" : "ab1 ,\"";
    std::string_view line_end = kLineEnds[below(kLineEnds.size())];
    std::string text = std::string(1 + below(20), 't') + std::string(line_end);
    options = {.dialect = {.delimiter = ","},
               .start = std::ssize(text),
               .columns = 2 + below(3),
               .is_ragged = is_ragged,
               .max_row_bytes = static_cast<int64_t>(80 + below(20)),
               .chunk_rows = 2 + below(8)};
    Table rows(1 + below(60));
    for (std::vector<std::string>& row : rows) {
      row.resize(is_ragged ? 2 + below(options.columns - 1) : options.columns);
      for (std::string& cell : row) {
        for (size_t length = below(6); length > 0; --length) cell += letters[below(letters.size())];
        const bool is_quoted = cell.find_first_of(",\"\n") != std::string::npos || below(4) == 0;
        text += (&cell == row.data() ? "" : ",") + (is_quoted ? quote_identifier(cell) : cell);
      }
      if (is_ragged) line_end = kLineEnds[below(kLineEnds.size())];
      if (&row != &rows.back() || below(2) == 0) text += line_end;
      if (text.ends_with(line_end) && below(10) == 0) text += line_end;
    }
    std::ofstream(path_, std::ios::binary) << text;
    return rows;
  }

  Table scan(const CsvScanOptions& options) {
    Table rows;
    CsvScanner scanner(connection_.context(), path_, options);
    for (size_t part = 0; part < scanner.part_count(); ++part) {
      scanner.scan(part, [&](const CsvChunk& chunk) {
        for (size_t row = 0; row < chunk.size(); ++row) {
          std::vector<std::string>& cells = rows.emplace_back();
          for (const auto& column : chunk.columns) {
            if (column[row].data() != nullptr) cells.emplace_back(column[row]);
          }
        }
        return true;
      });
    }
    scanner.verify();
    return rows;
  }

  TempDir folder_;
  std::string path_ = folder_ / "a.csv";
  session::Connection connection_{
      std::make_shared<session::Database>(Options{.warehouse = folder_ / "warehouse"})};
  std::mt19937 random_{1};
};

TEST_F(CsvScannerTest, ARaggedScanGivesEveryRow) {
  for (int file = 0; file < kFiles; ++file) {
    CsvScanOptions options;
    const Table rows = write_file(options, /*has_quoted_line_ends=*/true, /*is_ragged=*/true);
    ASSERT_EQ(scan(options), rows) << "file " << file;
  }
}

TEST_F(CsvScannerTest, PartsGiveEveryRowOnceOrFail) {
  int failures = 0;
  for (int file = 0; file < kFiles; ++file) {
    CsvScanOptions options;
    const Table rows = write_file(options, /*has_quoted_line_ends=*/file % 2 == 0, /*is_ragged=*/false);
    try {
      ASSERT_EQ(scan(options), rows) << "file " << file;
    } catch (const CsvFault&) {
      ++failures;
    }
  }
  EXPECT_LT(failures, kFiles / 2);
}

TEST_F(CsvScannerTest, AQuoteThatIsNeverClosedIsAFault) {
  for (int file = 0; file < kFiles; ++file) {
    CsvScanOptions options;
    write_file(options, /*has_quoted_line_ends=*/false, /*is_ragged=*/file % 2 == 0);
    std::ofstream(path_, std::ios::app) << "\na,\"b" << std::string(below(3), '\n');
    ASSERT_THROW(scan(options), CsvFault) << "file " << file;
  }
}

}  // namespace
}  // namespace skipstone::testing
