// DuckDB's CSV tokenizer, told everything about a file and asked to guess nothing. No DuckDB type appears
// here.
//
// It is driven directly rather than through read_csv, which tells neither where a row lies nor, except in
// words, what is wrong with it. Thread-safe: different parts may be scanned at the same time.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "base/error.h"

namespace duckdb {
class ClientContext;
}

namespace skipstone::session {

// '\0' stands for no character.
struct CsvDialect {
  std::string delimiter;  // of one to four bytes
  char quote = '"';
  char escape = '"';
  char comment = '\0';  // at the start of a line
};

struct CsvScanOptions {
  CsvDialect dialect;
  int64_t start = 0;  // the byte at which the first row begins
  size_t columns = 1;
  // Rows may have fewer cells than `columns`, and lines may end in several ways. Such a file is one part.
  bool is_ragged = false;
  std::vector<std::string> null_texts;
  bool allows_quoted_nulls = true;
  int64_t max_row_bytes = int64_t{4} << 20;  // and about the size of a part
  size_t chunk_rows = 2048;                  // from 2 to 2048
};

// Some rows, valid during one call. Empty lines are no rows, except in a file of one column.
struct CsvChunk {
  // The data() of a cell is null where it is one of the null texts, or lies past the end of its row.
  std::vector<std::vector<std::string_view>> columns;
  std::function<int64_t(size_t row)> end_of;  // the byte at which its line ends; -1 for an empty line

  size_t size() const { return columns.front().size(); }
};

class CsvFault : public Error {
 public:
  enum class Cause { kUnclosedQuote, kTextAfterQuote, kTooManyCells, kLongRow, kNotUtf8, kIrregular };

  explicit CsvFault(Cause cause)
      : Error(ErrorKind::kInvalidInput, "The rows are not all alike"), cause(cause) {}

  Cause cause;
};

class CsvScanner {
 public:
  // The file is local, uncompressed and in UTF-8.
  CsvScanner(duckdb::ClientContext& context, const std::string& path, const CsvScanOptions& options);
  ~CsvScanner();

  size_t part_count() const;
  // Hands over the part's rows while `visit` returns true. Throws CsvFault after the rows before a bad one.
  void scan(size_t part, const std::function<bool(CsvChunk&)>& visit);
  // Where a part begins is a guess, which line ends between quotes can spoil. Once all parts are scanned,
  // this throws CsvFault unless each began where the one before ended.
  void verify() const;

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace skipstone::session
