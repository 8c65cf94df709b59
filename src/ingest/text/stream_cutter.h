// Cuts what arrives on a pipe into files of whole rows. Used by one thread at a time.
#pragma once

#include <chrono>
#include <cstdint>
#include <optional>
#include <string>

#include "base/progress.h"
#include "ingest/text/csv_records.h"

namespace skipstone::ingest {

// Copies all that remains of a descriptor to a new file.
void copy_stream(int descriptor, const std::string& path, const Progress& progress);

class StreamCutter {
 public:
  // A piece is cut early once it is this large.
  static constexpr size_t kMaxPieceBytes = size_t{128} << 20;

  // A line end between quotes ends no row. A stream that starts with "{" is JSON lines, and has no such ends.
  // Otherwise the first piece has a row below the `header_lines`, which shows the types.
  StreamCutter(int descriptor, CsvSyntax syntax, int64_t header_lines)
      : descriptor_(descriptor), syntax_(syntax), header_lines_(header_lines) {}

  // Waits for a whole row, then `interval` longer for more, and writes them to `path`. Nothing at the
  // stream's end. Cancelling ends the stream after the last whole row that has arrived.
  std::optional<InputFile> next(const std::string& path, std::chrono::milliseconds interval,
                                const Progress& progress);

 private:
  void find_row_ends();

  int descriptor_;
  CsvSyntax syntax_;
  int64_t header_lines_;  // still to come
  std::string pending_;
  size_t examined_ = 0;
  size_t whole_ = 0;  // the bytes of `pending_` that are whole rows
  int64_t lines_before_ = 0;
  bool started_ = false;
  bool ended_ = false;
  bool in_quotes_ = false;
  bool escaped_ = false;
  bool may_open_quote_ = true;
};

}  // namespace skipstone::ingest
