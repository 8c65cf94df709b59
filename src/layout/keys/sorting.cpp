#include "layout/keys/sorting.h"

#include <hwy/contrib/sort/vqsort.h>

#include <bit>
#include <numeric>

namespace skipstone::layout {
namespace {

// Rows that tie on the first `depth` digits or bytes.
struct Tie {
  size_t begin = 0;
  size_t end = 0;
  size_t depth = 0;
};

template <typename Same, typename Visit>
void for_each_run(size_t begin, size_t end, Same same, Visit visit) {
  for (size_t next = begin + 1; begin < end; begin = next++) {
    while (next < end && same(begin, next)) ++next;
    visit(begin, next);
  }
}

size_t shared_length(const Keys& keys, std::span<const hwy::K64V64> rows, size_t depth) {
  std::string_view shared = keys.texts[rows.front().value].substr(depth);
  for (size_t i = 1; i < rows.size() && !shared.empty(); ++i) {
    shared = shared.substr(0, shared_prefix(shared, keys.texts[rows[i].value].substr(depth)));
  }
  return shared.size();
}

// Words in the order of the texts, equal only where those are.
std::vector<uint64_t> exact_words(const Keys& keys) {
  std::vector<uint64_t> words(keys.size());
  if (std::ranges::all_of(keys.texts, [](std::string_view text) { return text.size() < kTextGoesOn; })) {
    for (size_t row = 0; row < words.size(); ++row)
      words[row] = text_word(keys.texts[row], keys.readable_end);
    return words;
  }
  std::vector<hwy::K64V64> rows(words.size());
  for (size_t row = 0; row < rows.size(); ++row) rows[row].value = row;
  std::vector<uint8_t> starts_value(rows.size());
  for (std::vector<Tie> ties = {{0, rows.size(), 0}}; !ties.empty();) {
    const Tie tie = ties.back();
    ties.pop_back();
    const std::span tied(rows.data() + tie.begin, tie.end - tie.begin);
    const size_t depth = tie.depth + shared_length(keys, tied, tie.depth);
    for (hwy::K64V64& row : tied) row.key = text_word(keys.texts[row.value].substr(depth), keys.readable_end);
    hwy::VQSort(tied.data(), tied.size(), hwy::SortAscending());
    const auto same = [&](size_t left, size_t right) { return rows[left].key == rows[right].key; };
    for_each_run(tie.begin, tie.end, same, [&](size_t begin, size_t end) {
      starts_value[begin] = 1;
      if (end - begin > 1 && static_cast<uint8_t>(rows[begin].key) == kTextGoesOn) {
        ties.push_back({begin, end, depth + kTextGoesOn - 1});
      }
    });
  }
  uint64_t rank = 0;
  for (size_t i = 0; i < rows.size(); ++i) words[rows[i].value] = rank += starts_value[i];
  return words;
}

}  // namespace

RowSorter::RowSorter(size_t rows) : rows_(rows), row_bits_(std::bit_width(rows | 1)) {}

void RowSorter::add(Keys keys, bool descending, bool nulls_first) {
  std::vector<uint64_t> words = keys.is_text ? exact_words(keys) : std::move(keys.words);
  if (!keys.nulls.empty()) {
    add(std::vector<uint64_t>(keys.nulls.begin(), keys.nulls.end()), nulls_first);
    const size_t valid = std::ranges::find(keys.nulls, 0) - keys.nulls.begin();
    if (valid == rows_) return;
    for (size_t row = 0; row < rows_; ++row) words[row] = words[keys.nulls[row] != 0 ? valid : row];
  }
  add(std::move(words), descending);
}

void RowSorter::add(std::vector<uint64_t> words, bool descending) {
  uint64_t min = ~uint64_t{0};
  uint64_t max = 0;
  uint64_t varying = 0;
  for (const uint64_t word : words) {
    min = std::min(min, word);
    max = std::max(max, word);
    varying |= word ^ words.front();
  }
  if (varying == 0) return;
  // Taking off a multiple of a large power of two keeps a curve's cells where they are.
  const int unused = std::countr_zero(varying);
  int end = std::bit_width(max - min);
  const uint64_t aligned = end == 64 ? 0 : min >> end << end;
  if (descending) {
    for (uint64_t& word : words) word = max - word;
  } else {
    for (uint64_t& word : words) word -= aligned;
    end = std::bit_width(max - aligned);
  }
  while (end > unused) {
    if (free_bits_ == 0) {
      digits_.emplace_back(rows_);
      free_bits_ = 64 - row_bits_;
    }
    const int bits = std::min(free_bits_, end - unused);
    end -= bits;
    free_bits_ -= bits;
    const uint64_t mask = (uint64_t{1} << bits) - 1;
    const int shift = free_bits_ + row_bits_;
    uint64_t* digit = digits_.back().data();
    for (size_t row = 0; row < words.size(); ++row) digit[row] |= (words[row] >> end & mask) << shift;
  }
}

SortedRows RowSorter::sort() const {
  SortedRows sorted{std::vector<uint32_t>(rows_), std::vector<uint64_t>(rows_)};
  std::iota(sorted.order.begin(), sorted.order.end(), 0);
  if (digits_.empty()) return sorted;
  const uint64_t row_mask = (uint64_t{1} << row_bits_) - 1;
  std::vector<uint64_t> later(digits_.size() > 1 ? rows_ : 0);
  for (std::vector<Tie> ties = {{0, rows_, 0}}; !ties.empty();) {
    const Tie tie = ties.back();
    ties.pop_back();
    uint64_t* words = tie.depth == 0 ? sorted.leading.data() : later.data();
    const uint64_t* digit = digits_[tie.depth].data();
    for (size_t i = tie.begin; i < tie.end; ++i) words[i] = digit[sorted.order[i]] | sorted.order[i];
    hwy::VQSort(words + tie.begin, tie.end - tie.begin, hwy::SortAscending());
    for (size_t i = tie.begin; i < tie.end; ++i) {
      sorted.order[i] = words[i] & row_mask;
      words[i] &= ~row_mask;
    }
    if (tie.depth + 1 == digits_.size()) continue;
    const auto same = [&](size_t left, size_t right) { return words[left] == words[right]; };
    for_each_run(tie.begin, tie.end, same, [&](size_t begin, size_t end) {
      if (end - begin > 1) ties.push_back({begin, end, tie.depth + 1});
    });
  }
  return sorted;
}

}  // namespace skipstone::layout
