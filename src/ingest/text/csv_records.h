// Splits delimited text into records, knowing the line of each.
//
// DuckDB's reader parses the rows that are loaded. This one looks at a file first, so that nothing about it
// is left to a guess, and says exactly where a file goes wrong.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "ingest/text/column_profile.h"
#include "ingest/text/text_file.h"

namespace skipstone::ingest {

// A longer record is refused: most likely a quote was never closed.
constexpr size_t kMaxRecordBytes = size_t{64} << 20;

// '\0' stands for no character.
struct CsvSyntax {
  char delimiter = ',';
  char quote = '"';
  char escape = '"';
  char comment = '\0';  // at the start of a line

  bool operator==(const CsvSyntax& other) const = default;
};

struct CsvRecord {
  int64_t line = 0;  // its first
  std::string text;  // the cells, without their quotes, one after another
  std::vector<uint32_t> ends;
  std::vector<bool> quoted;

  size_t size() const { return ends.size(); }
  std::string_view operator[](size_t cell) const {
    const size_t start = cell == 0 ? 0 : ends[cell - 1];
    return std::string_view(text).substr(start, ends[cell] - start);
  }
  size_t filled() const;  // cells with more than spaces
  bool is_blank() const { return filled() == 0; }
};

// Used by one thread at a time. The file outlives it.
class CsvRecords {
 public:
  CsvRecords(const InputFile& file, CsvSyntax syntax);

  void skip_lines(int64_t count);  // whatever they hold
  // False at the end. Fails, naming the line, on misplaced quotes and on text that is not UTF-8.
  bool next(CsvRecord& record);

  // Whether all so far is as DuckDB's strict reader wants it: one kind of line end, and no comments.
  bool is_regular() const { return regular_; }
  bool is_native() const { return stream_.is_native(); }
  bool ends_lines_with_crlf() const { return line_end_ == "\r\n"; }

 private:
  static constexpr int kEnd = -1;

  int peek();
  void take_line_end();
  void read_quoted(CsvRecord& record);
  void read_unquoted(CsvRecord& record);
  void check_size(const CsvRecord& record) const;

  const InputFile& file_;
  CsvSyntax syntax_;
  TextStream stream_;
  std::string_view block_;
  int64_t line_;
  std::string_view line_end_;
  bool regular_ = true;
};

}  // namespace skipstone::ingest
