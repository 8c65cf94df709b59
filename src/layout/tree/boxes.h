// Blocks as the min/max boxes of their rows' codes, queries as ranges of codes, and which meet which.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "layout/keys/scale.h"
#include "layout/layout.h"

namespace skipstone::layout {

// A row's codes, one for each dimension. Unused dimensions are NULL.
using Point = Code __attribute__((vector_size(kMaxTreeColumns * sizeof(Code))));

// Like Parquet's bounds, a box leaves NULLs out. Its minimum is held as a depth below kMaxCode, so that both
// sides grow by taking a maximum, and all zeros is the empty box.
struct Box {
  Point max = {};
  Point depth = {};

  void add(Point point) { add({point, (kMaxCode - point) & (point != kNullCode)}); }
  void add(const Box& other) {
    max = __builtin_elementwise_max(max, other.max);
    depth = __builtin_elementwise_max(depth, other.depth);
  }
};

// One alternative in a clause of a query in conjunctive normal form.
struct CodeRange {
  Code min_max = 0;    // a box meets the range if its max is at least this,
  Code min_depth = 0;  // and its depth at least this
  uint8_t dimension = 0;
  bool ends_clause = false;
  uint16_t weight = 0;  // of the query, on its last range; else zero
};

// Queries one after another. Their weights add up to less than 65,536.
using CodeQueries = std::vector<CodeRange>;

// Those that would read a block with these bounds.
CodeQueries queries_meeting(const CodeQueries& queries, const Box& box);

// For each box, the weight of the queries that would read it. `dimensions` are those in use.
std::vector<uint16_t> weights_meeting(const CodeQueries& queries, std::span<const Box> boxes,
                                      size_t dimensions);

}  // namespace skipstone::layout
