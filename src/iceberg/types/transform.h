// Iceberg's partition transforms. NULL maps to NULL, and times round down, in UTC.
#pragma once

#include <string>
#include <string_view>

#include "iceberg/types/schema.h"

namespace skipstone::iceberg {

enum class TransformKind { kIdentity, kBucket, kTruncate, kYear, kMonth, kDay, kHour, kVoid, kUnknown };

struct Transform {
  TransformKind kind = TransformKind::kIdentity;
  int parameter = 0;         // the bucket count, or the width to truncate to
  std::string unknown_name;  // kept as written; such a table can be read but not written

  static Transform parse(std::string_view text);  // "bucket[16]"
  std::string to_string() const;

  bool accepts(const Type& source) const;
  Type result_type(const Type& source) const;
  Value apply(const Value& value, const Type& source) const;
  // A result as Iceberg spells it in a folder name, before escaping: "2024-03", "null".
  std::string to_human(const Value& result, const Type& source) const;

  bool operator==(const Transform& other) const = default;
};

}  // namespace skipstone::iceberg
