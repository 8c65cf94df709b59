#include "scan/skipping/value_test.h"

#include <bit>

#include "base/vectorised.h"

namespace skipstone::scan {
namespace {

constexpr size_t kFewRanges = 6;
constexpr int kSliceBits = 18;
constexpr uint8_t kMixedSlice = 2;

template <typename Cell>
auto key_of(Cell cell) {
  if constexpr (std::is_floating_point_v<Cell>) {
    return prune::real_key(cell);
  } else {
    return cell;
  }
}

template <typename Cell>
[[gnu::always_inline]] inline void add_range(const Cell* cells, size_t count, int64_t low, int64_t high,
                                             uint8_t* __restrict passes) {
  using Key = std::make_unsigned_t<decltype(key_of(Cell()))>;
  const auto first = static_cast<Key>(low);
  const auto extent = static_cast<Key>(static_cast<Key>(high) - first);
  for (size_t i = 0; i < count; ++i)
    passes[i] |= static_cast<Key>(static_cast<Key>(key_of(cells[i])) - first) <= extent;
}

SKIPSTONE_VECTORISED void add_range_of(parquet::CellType type, const void* cells, size_t count, int64_t low,
                                       int64_t high, uint8_t* passes) {
  switch (type) {
    case parquet::CellType::kBool:
      return add_range(static_cast<const uint8_t*>(cells), count, low, high, passes);
    case parquet::CellType::kInt32:
      return add_range(static_cast<const int32_t*>(cells), count, low, high, passes);
    case parquet::CellType::kFloat:
      return add_range(static_cast<const float*>(cells), count, low, high, passes);
    case parquet::CellType::kDouble:
      return add_range(static_cast<const double*>(cells), count, low, high, passes);
    default:
      return add_range(static_cast<const int64_t*>(cells), count, low, high, passes);
  }
}

template <typename Key>
prune::KeyRanges<int64_t> within(const prune::KeyRanges<Key>& ranges, parquet::CellType type) {
  Key least = type == parquet::CellType::kInt32 ? INT32_MIN : INT64_MIN;
  Key greatest = type == parquet::CellType::kInt32 ? INT32_MAX : INT64_MAX;
  if (type == parquet::CellType::kBool) least = 0, greatest = 1;
  prune::KeyRanges<int64_t> kept;
  for (size_t i = 0; i < ranges.lows.size(); ++i) {
    if (ranges.highs[i] < least || ranges.lows[i] > greatest) continue;
    kept.lows.push_back(static_cast<int64_t>(std::max(ranges.lows[i], least)));
    kept.highs.push_back(static_cast<int64_t>(std::min(ranges.highs[i], greatest)));
  }
  return kept;
}

bool holds_decimals(const prune::ValueSet& values) {
  return std::ranges::any_of(values.intervals(), [](const prune::Interval& interval) {
    return interval.low.kind() == Value::Kind::kDecimal || interval.high.kind() == Value::Kind::kDecimal;
  });
}

}  // namespace

ValueTest::ValueTest(const prune::ValueSet& values, parquet::CellType type) : type_(type), bytes_(values) {
  if (type == parquet::CellType::kView) {
    prepare_texts(values);
  } else if (type == parquet::CellType::kInt128) {
    decimals_ = prune::decimal_ranges(values);
  } else {
    words_ = holds_decimals(values) ? within(prune::decimal_ranges(values), type)
                                    : within(prune::word_ranges(values), type);
    prepare_words();
  }
}

void ValueTest::prepare_words() {
  if (words_.lows.size() <= kFewRanges) return;
  const auto least = static_cast<uint64_t>(words_.lows.front());
  const uint64_t extent = static_cast<uint64_t>(words_.highs.back()) - least;
  slice_shift_ = std::max(static_cast<int>(std::bit_width(extent)) - kSliceBits, 0);
  slices_.resize((extent >> slice_shift_) + 2);  // the last stands for every key outside
  for (size_t i = 0; i < words_.lows.size(); ++i) {
    uint8_t* first = &slices_[(words_.lows[i] - least) >> slice_shift_];
    uint8_t* last = &slices_[(words_.highs[i] - least) >> slice_shift_];
    std::fill(first, last, 1);
    *first = *last = slice_shift_ == 0 ? 1 : kMixedSlice;
  }
}

void ValueTest::prepare_texts(const prune::ValueSet& values) {
  std::vector<Value> members = values.members(kFewRanges);
  if (members.empty() && values.intervals().size() <= kFewRanges) {
    members = values.complement().members(kFewRanges);
    excludes_texts_ = true;
  }
  for (const Value& member : members) texts_.push_back(member.as_bytes());
}

template <typename Cell>
void ValueTest::run_words(const Cell* cells, size_t count, uint8_t* passes) const {
  if (words_.lows.size() <= kFewRanges) {
    std::memset(passes, 0, count);
    for (size_t i = 0; i < words_.lows.size(); ++i) {
      add_range_of(type_, cells, count, words_.lows[i], words_.highs[i], passes);
    }
    return;
  }
  const auto least = static_cast<uint64_t>(words_.lows.front());
  const uint64_t outside = slices_.size() - 1;
  const uint8_t* slices = slices_.data();
  const int shift = slice_shift_;
  for (size_t i = 0; i < count; ++i) {
    const int64_t key = key_of(cells[i]);
    const uint8_t slice = slices[std::min((static_cast<uint64_t>(key) - least) >> shift, outside)];
    passes[i] = slice == kMixedSlice ? static_cast<uint8_t>(words_.overlaps(key, key)) : slice;
  }
}

void ValueTest::run_views(const parquet::View* views, size_t count, uint8_t* passes) const {
  if (texts_.empty()) {
    for (size_t i = 0; i < count; ++i) passes[i] = bytes_.contains(views[i].text());
    return;
  }
  std::memset(passes, 0, count);
  for (const std::string& text : texts_) {
    const uint64_t head = parquet::View::of(text).head;
    for (size_t i = 0; i < count; ++i) passes[i] |= views[i].head == head && views[i].text() == text;
  }
  if (!excludes_texts_) return;
  for (size_t i = 0; i < count; ++i) passes[i] ^= 1;
}

void ValueTest::run(const uint8_t* cells, size_t count, uint8_t* passes) const {
  switch (type_) {
    case parquet::CellType::kBool:
      return run_words(cells, count, passes);
    case parquet::CellType::kInt32:
      return run_words(reinterpret_cast<const int32_t*>(cells), count, passes);
    case parquet::CellType::kInt64:
      return run_words(reinterpret_cast<const int64_t*>(cells), count, passes);
    case parquet::CellType::kFloat:
      return run_words(reinterpret_cast<const float*>(cells), count, passes);
    case parquet::CellType::kDouble:
      return run_words(reinterpret_cast<const double*>(cells), count, passes);
    case parquet::CellType::kView:
      return run_views(reinterpret_cast<const parquet::View*>(cells), count, passes);
    case parquet::CellType::kInt128:
      for (size_t i = 0; i < count; ++i) {
        const Int128 number = reinterpret_cast<const Int128*>(cells)[i];
        passes[i] = decimals_.overlaps(number, number);
      }
  }
}

}  // namespace skipstone::scan
