// Cuts what arrives on a pipe into files of whole lines. Used by one thread at a time.
#pragma once

#include <chrono>
#include <cstdint>
#include <optional>
#include <string>

#include "base/progress.h"
#include "ingest/text/text_file.h"

namespace skipstone::ingest {

// Copies all that remains of a descriptor to a new file.
void copy_stream(int descriptor, const std::string& path, const Progress& progress);

class StreamCutter {
 public:
  // A piece is cut early once it is this large.
  static constexpr size_t kMaxPieceBytes = size_t{128} << 20;

  // Unless the stream is JSON, its first piece has a line below the `header_lines`, which shows the types.
  StreamCutter(int descriptor, int64_t header_lines) : descriptor_(descriptor), header_lines_(header_lines) {}

  // Waits for a whole line, then `interval` longer for more, and writes them to `path`. Nothing at the
  // stream's end. Cancelling ends the stream after the last whole line that has arrived.
  std::optional<InputFile> next(const std::string& path, std::chrono::milliseconds interval,
                                const Progress& progress);
  // For a piece whose last row goes on in lines to come: ends it before that row's first line, with which the
  // next one starts. Returns whether any row is left in it.
  bool shorten(const InputFile& piece, int64_t first_line);
  bool is_closed() const { return is_closed_; }  // by its writer

 private:
  bool holds_row(size_t bytes) const;

  int descriptor_;
  int64_t header_lines_;
  std::string pending_;
  size_t handed_over_ = 0;  // the bytes of `pending_` that the last piece has
  int64_t lines_before_ = 0;
  bool is_closed_ = false;
  bool is_cancelled_ = false;
};

}  // namespace skipstone::ingest
