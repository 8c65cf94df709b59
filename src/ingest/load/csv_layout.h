// Where the table lies in a delimited file: its separator, its header, and the rows that hold data.
#pragma once

#include <functional>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "ingest/text/text_file.h"
#include "session/csv_scanner.h"

namespace skipstone::ingest {

// What the user said. The rest is found from the file's first lines.
struct CsvOptions {
  session::CsvDialect dialect;  // the delimiter may be empty
  bool names_quote = false;     // so a quote is surely no stray one
  std::optional<bool> header;
  std::optional<int64_t> skip;  // lines above the header
  std::vector<std::string> names;
  std::vector<std::string> null_texts;  // besides the empty one
  bool allows_quoted_nulls = true;
  bool pads_short_rows = false;
  bool keeps_all_text = false;

  static CsvOptions parse(const std::map<std::string, std::string>& reader_options);
};

struct CsvLayout {
  session::CsvDialect dialect;
  int64_t first_row = 0;  // the byte at which the data starts
  bool has_header = false;
  bool is_spaced = false;  // a space follows each separator, and is no part of the cell
  // Distinct in any case, or empty for an unnamed column. None in an empty file.
  std::vector<std::string> names;
};

// Fails, naming the option that settles it, where the first lines can be read in two ways. `known_columns`,
// those of the table, help to tell a header, and name the columns of a file that has none.
CsvLayout find_csv_layout(duckdb::ClientContext& context, const InputFile& file, const CsvOptions& options,
                          const std::vector<std::string>& known_columns, std::vector<std::string>& notes);

// The file ends between quotes. More of a stream may yet close them.
class UnclosedQuote : public Error {
 public:
  UnclosedQuote(const std::string& message, int64_t first_line)
      : Error(ErrorKind::kInvalidInput, message), first_line(first_line) {}

  int64_t first_line;  // of the row
};

// Whole rows of a file, few enough to hold in memory.
struct CsvPart {
  int64_t start = 0;  // bytes
  int64_t end = 0;
  int64_t first_row = 0;
};

// Hands over the rows from the byte `start` on, with their numbers from 0, while `visit` returns true. They
// may have any width: `scan` is left with room for them. An empty line may be handed over twice. Returns the
// parts that it has read, of about `part_bytes`. Fails, naming the line, on what is not CSV.
using RaggedVisit = std::function<bool(const session::CsvChunk& chunk, size_t row, int64_t number)>;
std::vector<CsvPart> scan_ragged(duckdb::ClientContext& context, const InputFile& file, int64_t start,
                                 int64_t part_bytes, session::CsvScanOptions& scan, const RaggedVisit& visit);

bool looks_like_data(std::string_view cell);  // a number, a date or a time

}  // namespace skipstone::ingest
