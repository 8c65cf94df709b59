#include "layout/tree/cuts.h"

#include <hwy/contrib/sort/vqsort.h>

#include <cmath>

namespace skipstone::layout {

namespace {

constexpr size_t kBins = 8;
constexpr size_t kSampledInLeaf = 32;
constexpr size_t kMinSample = 512;
constexpr size_t kMaxSample = 16384;
// No side is smaller than this share, which bounds the tree's depth.
constexpr size_t kMaxImbalance = 256;
constexpr double kImbalancePower = 0.5;

constexpr int kPositionBits = 16;
constexpr uint32_t kPositionMask = (1U << kPositionBits) - 1;

// How much of the tree's depth a cut uses up: 1 for halves, and less for uneven parts.
double entropy(double left_share) {
  return -(left_share * std::log2(left_share)) - ((1 - left_share) * std::log2(1 - left_share));
}

}  // namespace

CutChooser::CutChooser(const Space& space, const KeyQueries& queries)
    : space_(space), constants_(space.scales.size()) {
  for (size_t dimension = 0; dimension < constants_.size(); ++dimension) {
    for (const KeyQueries::Constant& constant : queries.constants(dimension)) {
      constants_[dimension].push_back({space.scales[dimension].code_of(constant.key), constant.weight});
    }
  }
}

// In each of kBins equal stretches of the sample: the first border between values, and the constant that
// most queries use. Also the last border of all, which splits off the smallest tail.
void CutChooser::add_candidates(size_t dimension, size_t min_rows) {
  const size_t rows = sorted_.size();
  const auto code_at = [&](size_t position) { return static_cast<Code>(sorted_[position] >> kPositionBits); };
  const size_t first = candidates_.size();
  const auto offer = [&](Code threshold) {
    const size_t left = std::ranges::lower_bound(sorted_, static_cast<uint32_t>(threshold) << kPositionBits) -
                        sorted_.begin();
    if (left < min_rows || rows - left < min_rows) return;
    if (candidates_.size() > first && candidates_.back().left_rows >= left) return;
    candidates_.push_back({{dimension, threshold}, left});
  };
  const std::vector<Constant>& constants = constants_[dimension];
  // Of the thresholds that part the sample alike, a query's constant is best for the rows that are not in it.
  const auto most_used = [&](Code above, Code up_to) {
    auto constant = std::ranges::upper_bound(constants, above, {}, &Constant::code);
    Constant best{up_to};
    for (; constant != constants.end() && constant->code <= up_to; ++constant) {
      if (constant->weight > best.weight) best = *constant;
    }
    return best.code;
  };
  const auto offer_border_after = [&](Code code) {
    const auto next = std::ranges::lower_bound(sorted_, static_cast<uint32_t>(code + 1) << kPositionBits);
    if (next != sorted_.end()) offer(most_used(code, code_at(next - sorted_.begin())));
  };

  const size_t span = rows - 2 * min_rows;
  const size_t bins = std::clamp<size_t>(span * kBins * 2 / rows, 1, kBins);
  for (size_t bin = 0; bin < bins; ++bin) {
    const Code low = code_at(min_rows + span * bin / bins - 1);
    const Code high = code_at(min_rows + span * (bin + 1) / bins);
    if (low == high) continue;
    offer_border_after(low);
    offer(most_used(low, high));
  }
  const Code last = code_at(rows - min_rows);
  const auto before = std::ranges::lower_bound(sorted_, static_cast<uint32_t>(last) << kPositionBits);
  if (before != sorted_.begin()) offer_border_after(code_at(before - sorted_.begin() - 1));
}

void CutChooser::add_boxes(size_t first_candidate) {
  if (first_candidate == candidates_.size()) return;
  boxes_.resize(2 * candidates_.size());
  size_t position = 0;
  const auto box_up_to = [&](size_t end) {
    Box box;
    for (; position < end; ++position) box.add(sample_[sorted_[position] & kPositionMask]);
    return box;
  };
  // Each right box first holds only the rows between its candidate and the next.
  Box left = box_up_to(candidates_[first_candidate].left_rows);
  for (size_t i = first_candidate; i < candidates_.size(); ++i) {
    boxes_[2 * i] = left;
    boxes_[2 * i + 1] = box_up_to(i + 1 < candidates_.size() ? candidates_[i + 1].left_rows : sorted_.size());
    left.add(boxes_[2 * i + 1]);
  }
  for (size_t i = candidates_.size() - 1; i > first_candidate; --i) boxes_[2 * i - 1].add(boxes_[2 * i + 1]);
}

std::optional<Cut> CutChooser::choose(std::span<const uint32_t> rows, size_t min_rows,
                                      const CodeQueries& queries) {
  sample_.clear();
  Box whole;
  for (const uint32_t i : spread_positions(
           rows.size(), std::clamp(kSampledInLeaf * rows.size() / min_rows, kMinSample, kMaxSample))) {
    whole.add(sample_.emplace_back(space_.points[rows[i]]));
  }
  const size_t count = sample_.size();
  const size_t min_sampled = std::min(
      count / 2, std::max((min_rows * count + rows.size() - 1) / rows.size(), count / kMaxImbalance));

  candidates_.clear();
  boxes_.clear();
  sorted_.resize(count);
  for (size_t dimension = 0; dimension < constants_.size(); ++dimension) {
    for (uint32_t i = 0; i < count; ++i)
      sorted_[i] = static_cast<uint32_t>(sample_[i][dimension]) << kPositionBits | i;
    hwy::VQSort(sorted_.data(), count, hwy::SortAscending());
    const size_t first = candidates_.size();
    add_candidates(dimension, min_sampled);
    add_boxes(first);
  }
  boxes_.push_back(whole);
  const std::vector<uint16_t> weights = weights_meeting(queries, boxes_, constants_.size());

  std::optional<Cut> best;
  double best_score = -1;
  for (size_t i = 0; i < candidates_.size(); ++i) {
    const double left = static_cast<double>(candidates_[i].left_rows) / static_cast<double>(count);
    const double saved = weights.back() - left * weights[2 * i] - (1 - left) * weights[2 * i + 1];
    // The second term settles ties, in favour of even parts.
    const double score = saved / std::pow(entropy(left), kImbalancePower) + left * (1 - left);
    if (score > best_score) {
      best = candidates_[i].cut;
      best_score = score;
    }
  }
  return best;
}

}  // namespace skipstone::layout
