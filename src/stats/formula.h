// R-style formulas, such as y ~ a + b:c - 1, and the features that they make of a table's columns. Both
// follow Spark's RFormula.
//
//   1. parse_formula() with the columns.
//   2. Count the values of each text column that it uses, and put them in order with levels_by_frequency().
//   3. encode().
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace skipstone::stats {

constexpr size_t kMaxFeatures = 10000;

struct FormulaColumn {
  enum class Kind { kNumber, kText, kOther };

  std::string name;
  Kind kind = Kind::kOther;
};

// Columns are known by their place.
struct Formula {
  using Term = std::vector<size_t>;  // the columns that interact; often just one

  std::optional<size_t> label;
  std::vector<Term> terms;
  bool has_intercept = true;

  std::vector<size_t> feature_columns() const;  // ascending
};

// A failure points at the place in the text.
Formula parse_formula(std::string_view text, const std::vector<FormulaColumn>& columns);

using Levels = std::vector<std::string>;

// The most frequent first, and equally frequent ones in the order of their bytes.
Levels levels_by_frequency(const std::map<std::string, int64_t>& counts);

// A term sets at most one feature of a row: to the product of its numbers, at `first` plus the sum of each
// text's level times its stride. If that sum is not below `width`, the row has the level that was left out.
struct EncodedTerm {
  size_t first = 0;
  size_t width = 1;
  std::vector<size_t> numbers;
  std::vector<std::pair<size_t, size_t>> texts;  // column and stride
};

struct Encoding {
  std::vector<EncodedTerm> terms;
  std::vector<std::string> names;  // of the features
};

// With `keeps_unknown`, each text column has one more level, after its last, for NULL and unseen values.
Encoding encode(const Formula& formula, const std::vector<FormulaColumn>& columns,
                const std::map<size_t, Levels>& levels, bool keeps_unknown);

}  // namespace skipstone::stats
