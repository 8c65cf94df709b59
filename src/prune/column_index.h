// Statistics of one column over a run of blocks (manifests, files, row groups or pages), held column-wise.
//
// Whatever is recorded must be true; whatever is doubtful is left unknown. Bounds need only enclose the
// block's values other than NULL and NaN. Immutable, and so thread-safe, once filled.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "base/value.h"

namespace skipstone::prune {

constexpr int64_t kUnknownCount = -1;

struct ColumnSummary {
  Value min;  // NULL: unknown
  Value max;  // NULL: unknown
  int64_t row_count = kUnknownCount;
  int64_t null_count = kUnknownCount;
  int64_t nan_count = kUnknownCount;  // matters for reals only

  // `rows` rows, at least one, that all hold `value`, which may be NULL or NaN.
  static ColumnSummary constant(const Value& value, int64_t rows);
};

enum class Verdict : uint8_t {
  kNone,
  kSome,
  kAll
};  // how many of a block's rows pass; kSome means "unknown"

class ValueSet;

class ColumnIndex {
 public:
  explicit ColumnIndex(Value::Kind kind) : kind_(kind) {}

  // Bounds that are NaN, or in the wrong order, are recorded as unknown.
  void append(const ColumnSummary& summary);

  Value::Kind kind() const { return kind_; }
  size_t size() const { return flags_.size(); }
  ColumnSummary at(size_t block) const;
  int64_t memory_bytes() const;

  // Writes size() verdicts on "the column is in `values`, or is NULL if `matches_null`".
  void judge(const ValueSet& values, bool matches_null, Verdict* verdicts) const;

 private:
  Value bound(size_t slot) const;
  std::string_view bytes_bound(size_t slot) const;

  Value::Kind kind_;
  std::vector<uint8_t> flags_;
  // Two slots a block, min then max. Integers, and reals as integers of the same order, are in `words_`;
  // so are the end offsets of byte strings in `bytes_`.
  std::vector<int64_t> words_;
  std::vector<Int128> decimals_;
  std::string bytes_;
  std::vector<int64_t> counts_;  // rows, NULLs and NaNs of each block
};

}  // namespace skipstone::prune
