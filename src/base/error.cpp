#include "base/error.h"

#include <arrow/util/io_util.h>

#include <cerrno>
#include <system_error>

namespace skipstone {
namespace {

struct CarriedKind final : arrow::StatusDetail {
  explicit CarriedKind(ErrorKind carried) : kind(carried) {}
  const char* type_id() const override { return "skipstone"; }
  std::string ToString() const override { return {}; }

  ErrorKind kind;
};

}  // namespace

arrow::Status as_status(const std::function<void()>& work) {
  try {
    work();
    return arrow::Status::OK();
  } catch (const Error& error) {
    return {arrow::StatusCode::IOError, error.what(), std::make_shared<CarriedKind>(error.kind())};
  }
}

bool carries_error(const arrow::Status& status) {
  return dynamic_cast<const CarriedKind*>(status.detail().get()) != nullptr;
}

void fail(const arrow::Status& status, std::string_view doing) {
  if (carries_error(status)) throw Error(static_cast<CarriedKind&>(*status.detail()).kind, status.message());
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
