// Choosing one cut of a learned tree: the column and value after which queries read the fewest rows.
#pragma once

#include <optional>
#include <span>
#include <vector>

#include "layout/tree/space.h"

namespace skipstone::layout {

// Rows whose code is below the threshold go left, NULLs among them.
struct Cut {
  size_t dimension = 0;
  Code threshold = 0;
};

// Keeps working memory, so it serves one thread. Refers to `space`.
class CutChooser {
 public:
  CutChooser(const Space& space, const KeyQueries& queries);

  // Judged on a sample of `rows`. Nothing unless some cut leaves about `min_rows` or more on both sides.
  std::optional<Cut> choose(std::span<const uint32_t> rows, size_t min_rows, const CodeQueries& queries);

 private:
  struct Constant {
    Code code = 0;
    uint32_t weight = 0;
  };
  struct Candidate {
    Cut cut;
    size_t left_rows = 0;
  };

  void add_candidates(size_t dimension, size_t min_rows);
  void add_boxes(size_t first_candidate);

  const Space& space_;
  std::vector<std::vector<Constant>> constants_;  // of each dimension, ascending
  std::vector<Point> sample_;
  std::vector<uint32_t> sorted_;  // the sample by one dimension: a code, then a position in it
  std::vector<Candidate> candidates_;
  std::vector<Box> boxes_;  // left and right of each candidate
};

}  // namespace skipstone::layout
