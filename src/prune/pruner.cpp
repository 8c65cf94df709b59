#include "prune/pruner.h"

#include <algorithm>

namespace skipstone::prune {

std::vector<Verdict> judge(const Predicate& predicate, size_t blocks, const LeafJudge& judge_leaf) {
  using Kind = Predicate::Kind;
  if (predicate.children.empty()) {
    const Verdict constant = predicate.kind == Kind::kTrue ? Verdict::kAll : Verdict::kNone;
    const bool is_constant = predicate.kind == Kind::kTrue || predicate.kind == Kind::kFalse;
    std::vector<Verdict> verdicts(blocks, is_constant ? constant : Verdict::kSome);
    if (predicate.kind == Kind::kColumn) judge_leaf(predicate, verdicts.data());
    return verdicts;
  }
  const bool conjunction = predicate.kind == Kind::kAnd;
  const Verdict settled = conjunction ? Verdict::kNone : Verdict::kAll;
  std::vector<Verdict> verdicts = judge(predicate.children[0], blocks, judge_leaf);
  for (size_t i = 1; i < predicate.children.size(); ++i) {
    // Stopping early saves loading the other columns' statistics.
    if (std::ranges::all_of(verdicts, [&](Verdict verdict) { return verdict == settled; })) break;
    const std::vector<Verdict> more = judge(predicate.children[i], blocks, judge_leaf);
    for (size_t block = 0; block < blocks; ++block) {
      verdicts[block] =
          conjunction ? std::min(verdicts[block], more[block]) : std::max(verdicts[block], more[block]);
    }
  }
  return verdicts;
}

std::vector<Verdict> judge(const Predicate& predicate, const BlockStats& stats) {
  return judge(predicate, stats.block_count(), [&](const Predicate& leaf, Verdict* verdicts) {
    if (const ColumnIndex* index = stats.column(leaf.field_id)) {
      index->judge(leaf.values, leaf.matches_null, verdicts);
    }
  });
}

}  // namespace skipstone::prune
