// Where the table lies in a delimited file: its separator, its header, and the rows that hold data.
#pragma once

#include <deque>
#include <optional>
#include <string>
#include <vector>

#include "ingest/text/csv_records.h"

namespace skipstone::ingest {

// What the user said. The rest is found from the file's first lines.
struct CsvOptions {
  CsvSyntax syntax{.delimiter = '\0'};
  std::optional<bool> header;
  std::optional<int64_t> skip;  // lines above the header
  int64_t skip_footer = 0;      // rows at the end, not counting empty ones
  std::vector<std::string> names;
  std::vector<std::string> null_texts;  // besides the empty one
  bool pad_short_rows = false;
};

struct CsvLayout {
  CsvSyntax syntax;
  int64_t lines_above = 0;
  bool named_by_header = false;
  bool starts_with_header = false;  // not so in the later pieces of a stream
  bool spaced = false;              // a space follows each separator, and is no part of the cell
  std::vector<std::string>
      names;  // distinct in any case, or empty for an unnamed column; none in an empty file

  bool operator==(const CsvLayout& other) const = default;
};

// Fails, naming the option that settles it, where the first lines can be read in two ways. `known_columns`,
// those of the table, help to tell a header, and name the columns of a file that has none.
CsvLayout find_csv_layout(const InputFile& file, const CsvOptions& options,
                          const std::vector<std::string>& known_columns, std::vector<std::string>& notes);

// The data rows of a file. Empty rows are left out, but in a file of one column they are NULLs unless they
// come last. Used by one thread at a time; its arguments outlive it.
class CsvRows {
 public:
  CsvRows(const InputFile& file, const CsvLayout& layout, const CsvOptions& options);

  bool next();  // fails, naming the line, on a row of another width than the header's
  Place place() const { return {file_.name, record_.line}; }
  std::string_view cell(size_t column) const;  // empty for NULL
  // The row as one line that DuckDB's reader takes: with commas, and quotes where they are needed.
  void append_to(std::string& line) const;

  // So far:
  bool needs_cleaning() const { return needs_cleaning_ || !records_.is_regular(); }
  int64_t empty_rows() const { return empty_rows_; }
  size_t longest_row() const { return longest_row_; }
  const CsvRecords& records() const { return records_; }

 private:
  bool read_ahead();
  void check_width();

  const InputFile& file_;
  const CsvLayout& layout_;
  const CsvOptions& options_;
  CsvRecords records_;
  CsvRecord record_;
  std::deque<CsvRecord> ahead_;
  int64_t filled_ahead_ = 0;
  int64_t empty_rows_ = 0;
  size_t longest_row_ = 0;
  bool needs_cleaning_;
};

}  // namespace skipstone::ingest
