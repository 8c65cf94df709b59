#include "ingest/text/stream_cutter.h"

#include <poll.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstring>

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
  TextSink sink(path);
  for (std::string block; read_some(descriptor, block); block.clear()) {
    progress.throw_if_cancelled();
    sink.write(block);
  }
  sink.close();
}

void StreamCutter::find_row_ends() {
  for (; examined_ < pending_.size(); ++examined_) {
    const char c = pending_[examined_];
    if (!started_ && std::strchr(" \t\r\n", c) == nullptr) {
      started_ = true;
      if (c == '{') {
        syntax_.quote = '\0';
        header_lines_ = 0;
      }
    }
    if (std::exchange(escaped_, false)) continue;
    if (in_quotes_) {
      in_quotes_ = c != syntax_.quote;
      escaped_ = in_quotes_ && c == syntax_.escape;
      may_open_quote_ = true;
    } else if (c == syntax_.quote && c != '\0' && may_open_quote_) {
      in_quotes_ = true;
    } else if (c != ' ') {
      const bool separates =
          syntax_.delimiter == '\0' ? std::strchr(",;\t|", c) != nullptr : c == syntax_.delimiter;
      may_open_quote_ = separates || c == '\n';
      if (c == '\n' && header_lines_-- <= 0 && started_) whole_ = examined_ + 1;
    }
  }
  if (pending_.size() - whole_ > kMaxRecordBytes) {
    fail(ErrorKind::kInvalidInput, "A row of standard input is longer than {}. Is a closing quote missing?",
         format_byte_size(kMaxRecordBytes));
  }
}

std::optional<InputFile> StreamCutter::next(const std::string& path, std::chrono::milliseconds interval,
                                            const Progress& progress) {
  using Clock = std::chrono::steady_clock;
  for (auto deadline = Clock::time_point::max();
       !ended_ && Clock::now() < deadline && whole_ < kMaxPieceBytes;) {
    if (is_cancelled(progress)) {
      ended_ = true;
    } else if (read_some(descriptor_, pending_)) {
      find_row_ends();
    } else {
      ended_ = true;
      whole_ = pending_.size();
    }
    if (whole_ > 0) deadline = std::min(deadline, Clock::now() + interval);
  }
  if (whole_ == 0) return std::nullopt;
  const std::string_view rows = std::string_view(pending_).substr(0, whole_);
  TextSink sink(path);
  sink.write(rows);
  sink.close();
  InputFile piece{.path = path, .name = "standard input", .lines_before = lines_before_};
  lines_before_ += std::ranges::count(rows, '\n');
  pending_.erase(0, whole_);
  examined_ -= std::exchange(whole_, 0);
  return piece;
}

}  // namespace skipstone::ingest
