// DuckDB's CSV tokenizer, told everything about a file and asked to guess nothing. No DuckDB type appears
// here.
//
// It is driven directly rather than through read_csv, which tells neither where a row lies nor, except in
// words, what is wrong with it. It is given one piece of a file at a time, as if that were all of it, because
// it can lose rows where it crosses from one of its own buffers to the next. Thread-safe.
#pragma once

#include <cstdint>
#include <functional>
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
  size_t columns = 1;
  bool is_ragged = false;  // rows may have fewer cells than `columns`
  std::vector<std::string> null_texts;
  bool allows_quoted_nulls = true;
  size_t chunk_rows = 2048;  // at most; from 2 to 2048
};

// Some rows, valid during one call. Empty lines are no rows, except in a file of one column.
struct CsvChunk {
  // The data() of a cell is null where it is one of the null texts, or lies past the end of its row.
  std::vector<std::vector<std::string_view>> columns;
  std::function<int64_t(size_t row)> end_of;  // the byte of the file at which it ends; -1 for an empty line

  size_t size() const { return columns.front().size(); }
};

class CsvFault : public Error {
 public:
  enum class Cause { kUnclosedQuote, kTextAfterQuote, kTooManyCells, kLongRow, kNotUtf8, kIrregular };

  explicit CsvFault(Cause cause)
      : Error(ErrorKind::kInvalidInput, "The rows are not all alike"), cause(cause) {}

  Cause cause;
};

// Hands over the rows in the bytes from `start` up to `end`, while `visit` returns true. The file is local,
// uncompressed and in UTF-8, and a row starts at `start`. Throws CsvFault after the rows before a bad one, as
// is one that `end` cuts between its quotes.
void scan_csv(duckdb::ClientContext& context, const std::string& path, int64_t start, int64_t end,
              const CsvScanOptions& options, const std::function<bool(CsvChunk&)>& visit);

}  // namespace skipstone::session
