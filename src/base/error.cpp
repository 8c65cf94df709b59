#include "base/error.h"

#include <arrow/util/io_util.h>

#include <cerrno>
#include <system_error>

namespace skipstone {

void fail(const arrow::Status& status, std::string_view doing) {
  const int code = arrow::internal::ErrnoFromStatus(status);
  ErrorKind kind = ErrorKind::kInvalidInput;
  if (status.IsIOError() || status.IsOutOfMemory())
    kind = code == ENOENT ? ErrorKind::kNotFound : ErrorKind::kIo;
  if (status.IsNotImplemented()) kind = ErrorKind::kUnsupported;
  if (status.IsCancelled()) kind = ErrorKind::kCancelled;
  std::string message = doing.empty() ? status.message() : fmt::format("{}: {}", doing, status.message());
  if (code != 0) message += ": " + std::generic_category().message(code);
  throw Error(kind, message);
}

}  // namespace skipstone
