// The failure to write for lack of space, for the work that can make some.
#pragma once

#include <arrow/status.h>

#include <cerrno>
#include <string>

#include "skipstone/error.h"

namespace skipstone::io {

class DiskFull final : public Error {
 public:
  // Marks a stream's status as this failure.
  struct Detail final : arrow::StatusDetail {
    const char* type_id() const override { return "skipstone disk full"; }
    std::string ToString() const override { return {}; }
  };

  explicit DiskFull(const std::string& message) : Error(ErrorKind::kIo, message) {}

  static bool is_meant_by(int error_number) { return error_number == ENOSPC || error_number == EDQUOT; }
  static bool is_meant_by(const arrow::Status& status) {
    return dynamic_cast<const Detail*>(status.detail().get()) != nullptr;
  }
};

}  // namespace skipstone::io
