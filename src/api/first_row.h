// The one row in which a statement reports what it did, read by column name.
#pragma once

#include <arrow/api.h>

#include <string>

#include "skipstone/result.h"

namespace skipstone::api {

class FirstRow {
 public:
  explicit FirstRow(const Result& result) : batch_(result.from_start().next(ValueFormat::kText)) {}

  // Empty for NULL.
  std::string text(const std::string& column) const {
    return static_cast<const arrow::StringArray&>(*batch_->GetColumnByName(column)).GetString(0);
  }
  int64_t count(const std::string& column) const { return std::stoll(text(column)); }

 private:
  std::shared_ptr<arrow::RecordBatch> batch_;
};

}  // namespace skipstone::api
