#include "ingest/load/stream_cutter.h"

#include <arrow/io/file.h>
#include <poll.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstring>
#include <filesystem>

#include "base/error.h"
#include "base/text.h"
#include "ingest/cancelled.h"

namespace skipstone::ingest {
namespace {

constexpr size_t kReadBytes = 64 << 10;
constexpr int kPollMilliseconds = 20;

// Appends what arrives within a moment. False at the end.
bool read_some(int descriptor, std::string& out) {
  pollfd waiting{.fd = descriptor, .events = POLLIN};
  if (poll(&waiting, 1, kPollMilliseconds) <= 0) return true;
  const size_t kept = out.size();
  out.resize(kept + kReadBytes);
  const ssize_t count = read(descriptor, out.data() + kept, kReadBytes);
  if (count < 0 && errno != EINTR && errno != EAGAIN)
    fail(ErrorKind::kIo, "Reading the input: {}", std::strerror(errno));
  out.resize(kept + std::max<ssize_t>(count, 0));
  return count != 0;
}

}  // namespace

void copy_stream(int descriptor, const std::string& path, const Progress& progress) {
  const std::string doing = "Writing " + path;
  const auto output = check(arrow::io::FileOutputStream::Open(path), doing);
  for (std::string block; read_some(descriptor, block); block.clear()) {
    progress.throw_if_cancelled();
    check(output->Write(block), doing);
  }
  check(output->Close(), doing);
}

bool StreamCutter::holds_row(size_t bytes) const {
  const std::string_view text = std::string_view(pending_).substr(0, bytes);
  const size_t first = text.find_first_not_of(" \t\r\n");
  if (first == std::string_view::npos) return false;
  return lines_before_ > 0 || text[first] == '{' || std::ranges::count(text, '\n') > header_lines_;
}

std::optional<InputFile> StreamCutter::next(const std::string& path, std::chrono::milliseconds interval,
                                            const Progress& progress) {
  using Clock = std::chrono::steady_clock;
  lines_before_ += std::ranges::count(std::string_view(pending_).substr(0, handed_over_), '\n');
  pending_.erase(0, std::exchange(handed_over_, 0));
  size_t whole = 0;
  for (auto deadline = Clock::time_point::max();
       !is_closed_ && !is_cancelled_ && Clock::now() < deadline && whole < kMaxPieceBytes;) {
    const size_t known = pending_.size();
    is_cancelled_ = is_cancelled(progress);
    is_closed_ = !is_cancelled_ && !read_some(descriptor_, pending_);
    const size_t end = std::string_view(pending_).substr(known).rfind('\n');
    if (end != std::string_view::npos && (whole > 0 || holds_row(known + end + 1))) whole = known + end + 1;
    if (is_closed_) whole = pending_.size();
    if (whole > 0) deadline = std::min(deadline, Clock::now() + interval);
    if (std::cmp_greater(pending_.size() - whole, kMaxRowBytes))
      fail(ErrorKind::kInvalidInput, "A row of standard input is longer than {}",
           format_byte_size(kMaxRowBytes));
  }
  if (whole == 0) return std::nullopt;
  handed_over_ = whole;
  const auto output = check(arrow::io::FileOutputStream::Open(path), "Writing " + path);
  check(output->Write(pending_.data(), static_cast<int64_t>(whole)), "Writing " + path);
  check(output->Close(), "Writing " + path);
  return InputFile{.path = path, .name = "standard input", .lines_before = lines_before_};
}

bool StreamCutter::shorten(const InputFile& piece, int64_t first_line) {
  size_t bytes = 0;
  for (int64_t line = lines_before_ + 1; line < first_line; ++line) bytes = pending_.find('\n', bytes) + 1;
  handed_over_ = holds_row(bytes) ? bytes : 0;
  std::filesystem::resize_file(piece.path, handed_over_);
  return handed_over_ > 0;
}

}  // namespace skipstone::ingest
