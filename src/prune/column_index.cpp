#include "prune/column_index.h"

#include "prune/ordered_keys.h"

namespace skipstone::prune {
namespace {

constexpr uint8_t kHasMin = 1;
constexpr uint8_t kHasMax = 2;
constexpr uint8_t kMayHoldNull = 4;
constexpr uint8_t kMayHoldNan = 8;
constexpr uint8_t kMayHoldValue = 16;  // other than NULL and NaN

// What may be true of a block's rows: some pass, some fail.
struct Outcomes {
  bool passes = false;
  bool fails = false;

  void add(bool possible, bool passing) {
    passes = passes || (possible && passing);
    fails = fails || (possible && !passing);
  }
  Verdict verdict() const {
    if (!passes) return Verdict::kNone;
    return fails ? Verdict::kSome : Verdict::kAll;
  }
};

template <typename JudgeBounds>
void judge_blocks(const std::vector<uint8_t>& flags, bool matches_null, bool matches_nan, Verdict* verdicts,
                  JudgeBounds judge_bounds) {
  for (size_t block = 0; block < flags.size(); ++block) {
    const uint8_t known = flags[block];
    Outcomes outcomes;
    if ((known & kMayHoldValue) != 0) {
      outcomes = judge_bounds(block, (known & kHasMin) != 0, (known & kHasMax) != 0);
    }
    outcomes.add((known & kMayHoldNull) != 0, matches_null);
    outcomes.add((known & kMayHoldNan) != 0, matches_nan);
    verdicts[block] = outcomes.verdict();
  }
}

template <typename Key>
auto key_judge(const KeyRanges<Key>& ranges, const std::vector<Key>& bounds) {
  return [&](size_t block, bool has_min, bool has_max) {
    const Key min = has_min ? bounds[2 * block] : ranges.lowest();
    const Key max = has_max ? bounds[(2 * block) + 1] : ranges.highest();
    const bool overlaps = ranges.overlaps(min, max);
    return Outcomes{overlaps, !overlaps || !ranges.covers(min, max)};
  };
}

}  // namespace

ColumnSummary ColumnSummary::constant(const Value& value, int64_t rows) {
  const Value bound = value.is_nan() ? Value() : value;
  return {bound, bound, rows, value.is_null() ? rows : 0, value.is_nan() ? rows : 0};
}

void ColumnIndex::append(const ColumnSummary& summary) {
  bool has_min = summary.min.kind() == kind_;
  bool has_max = summary.max.kind() == kind_;
  // A writer that let NaN into one bound may have let it spoil the other.
  if (summary.min.is_nan() || summary.max.is_nan() || (has_min && has_max && summary.min > summary.max)) {
    has_min = has_max = false;
  }
  const bool real = kind_ == Value::Kind::kReal;
  const int64_t rows = summary.row_count;
  const int64_t nulls = summary.null_count;
  const int64_t nans = real ? summary.nan_count : 0;
  const bool no_value =
      rows >= 0 && !has_min && !has_max && std::max<int64_t>(nulls, 0) + std::max<int64_t>(nans, 0) >= rows;
  const bool only_null = no_value && nulls >= rows;
  flags_.push_back((has_min ? kHasMin : 0) | (has_max ? kHasMax : 0) |
                   (nulls != 0 && rows != 0 ? kMayHoldNull : 0) |
                   (nans != 0 && !only_null ? kMayHoldNan : 0) | (no_value ? 0 : kMayHoldValue));
  counts_.insert(counts_.end(), {rows, nulls, summary.nan_count});

  for (const Value* bound : {has_min ? &summary.min : nullptr, has_max ? &summary.max : nullptr}) {
    if (kind_ == Value::Kind::kDecimal) {
      decimals_.push_back(bound != nullptr ? bound->as_decimal() : 0);
    } else if (kind_ == Value::Kind::kBytes) {
      if (bound != nullptr) bytes_ += bound->as_bytes();
      words_.push_back(static_cast<int64_t>(bytes_.size()));
    } else if (bound == nullptr) {
      words_.push_back(0);
    } else {
      words_.push_back(real ? real_key(bound->as_real()) : bound->as_integer());
    }
  }
}

std::string_view ColumnIndex::bytes_bound(size_t slot) const {
  const int64_t begin = slot == 0 ? 0 : words_[slot - 1];
  return {bytes_.data() + begin, static_cast<size_t>(words_[slot] - begin)};
}

Value ColumnIndex::bound(size_t slot) const {
  if ((flags_[slot / 2] & (slot % 2 == 0 ? kHasMin : kHasMax)) == 0) return {};
  switch (kind_) {
    case Value::Kind::kDecimal:
      return Value::decimal(decimals_[slot]);
    case Value::Kind::kBytes:
      return Value::bytes(std::string(bytes_bound(slot)));
    case Value::Kind::kReal:
      return Value::real(real_of_key(words_[slot]));
    default:
      return Value::integer(words_[slot]);
  }
}

ColumnSummary ColumnIndex::at(size_t block) const {
  const int64_t* counts = &counts_[3 * block];
  return {bound(2 * block), bound((2 * block) + 1), counts[0], counts[1], counts[2]};
}

int64_t ColumnIndex::memory_bytes() const {
  return static_cast<int64_t>(sizeof(*this) + flags_.capacity() + bytes_.capacity() +
                              ((words_.capacity() + counts_.capacity()) * sizeof(int64_t)) +
                              (decimals_.capacity() * sizeof(Int128)));
}

void ColumnIndex::judge(const ValueSet& values, bool matches_null, Verdict* verdicts) const {
  if (kind_ == Value::Kind::kBytes) {
    const ByteRanges ranges(values);
    judge_blocks(flags_, matches_null, false, verdicts, [&](size_t block, bool, bool has_max) {
      const std::string_view min = bytes_bound(2 * block);  // an unknown one is empty, and so the least
      const std::string_view max = bytes_bound((2 * block) + 1);
      const std::string_view* known_max = has_max ? &max : nullptr;
      const bool overlaps = ranges.overlaps(min, known_max);
      return Outcomes{overlaps, !overlaps || !ranges.covers(min, known_max)};
    });
  } else if (kind_ == Value::Kind::kDecimal) {
    const auto ranges = decimal_ranges(values);
    judge_blocks(flags_, matches_null, false, verdicts, key_judge(ranges, decimals_));
  } else {
    const auto ranges = word_ranges(values);
    judge_blocks(flags_, matches_null, ranges.overlaps(kNanKey, kNanKey), verdicts,
                 key_judge(ranges, words_));
  }
}

}  // namespace skipstone::prune
