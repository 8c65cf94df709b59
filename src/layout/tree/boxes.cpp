#include "layout/tree/boxes.h"

#include "layout/keys/vectorised.h"

namespace skipstone::layout {
namespace {

constexpr size_t kLanes = 32;
using Lanes = Code __attribute__((vector_size(kLanes * sizeof(Code))));
using WeightLanes = uint16_t __attribute__((vector_size(kLanes * sizeof(uint16_t))));

// Up to kLanes boxes side by side.
struct BoxLanes {
  alignas(Lanes) Code max[kMaxTreeColumns][kLanes] = {};
  alignas(Lanes) Code depth[kMaxTreeColumns][kLanes] = {};
};

// Has no branch that depends on the queries' shapes, which no processor could predict.
SKIPSTONE_VECTORISED void weigh(const CodeRange* ranges, size_t count, const BoxLanes& boxes,
                                uint16_t* weights) {
  WeightLanes sum = {};
  Lanes clause = {};
  Lanes failed = {};
  for (size_t i = 0; i < count; ++i) {
    const CodeRange& range = ranges[i];
    Lanes max;
    Lanes depth;
    std::memcpy(&max, boxes.max[range.dimension], sizeof(max));
    std::memcpy(&depth, boxes.depth[range.dimension], sizeof(depth));
    // Only sign bits count: they are set in `clause` where a range is met, and in `failed` where a clause is
    // not.
    clause |= ~((max - range.min_max) | (depth - range.min_depth));
    const Code ends_clause = range.ends_clause ? -1 : 0;
    failed |= ~clause & ends_clause;
    clause &= static_cast<Code>(~ends_clause);
    sum += __builtin_convertvector(~failed >> 15, WeightLanes) & range.weight;
    failed &= static_cast<Code>(range.weight == 0 ? -1 : 0);
  }
  std::memcpy(weights, &sum, sizeof(sum));
}

}  // namespace

CodeQueries queries_meeting(const CodeQueries& queries, const Box& box) {
  Code max[kMaxTreeColumns];
  Code depth[kMaxTreeColumns];
  std::memcpy(max, &box.max, sizeof(max));
  std::memcpy(depth, &box.depth, sizeof(depth));
  CodeQueries kept(queries.size());
  size_t end = 0;
  size_t query_start = 0;
  unsigned clause = 0;
  unsigned failed = 0;
  for (const CodeRange& range : queries) {
    const unsigned ends_clause = range.ends_clause ? 1 : 0;
    const unsigned ends_query = range.weight != 0 ? 1 : 0;
    const unsigned met =
        ((max[range.dimension] - range.min_max) | (depth[range.dimension] - range.min_depth)) >= 0 ? 1 : 0;
    kept[end] = range;
    end += met | ends_clause;
    clause |= met;
    failed |= ends_clause & ~clause;
    clause &= ~ends_clause;
    end = __builtin_unpredictable(ends_query & failed) ? query_start : end;
    query_start = __builtin_unpredictable(ends_query) ? end : query_start;
    failed &= ~ends_query;
  }
  kept.resize(end);
  return kept;
}

std::vector<uint16_t> weights_meeting(const CodeQueries& queries, std::span<const Box> boxes,
                                      size_t dimensions) {
  std::vector<uint16_t> weights(boxes.size() + kLanes);
  BoxLanes lanes;
  for (size_t start = 0; start < boxes.size(); start += kLanes) {
    for (size_t lane = 0; lane < std::min(kLanes, boxes.size() - start); ++lane) {
      for (size_t dimension = 0; dimension < dimensions; ++dimension) {
        lanes.max[dimension][lane] = boxes[start + lane].max[dimension];
        lanes.depth[dimension][lane] = boxes[start + lane].depth[dimension];
      }
    }
    weigh(queries.data(), queries.size(), lanes, &weights[start]);
  }
  weights.resize(boxes.size());
  return weights;
}

}  // namespace skipstone::layout
