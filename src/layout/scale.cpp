#include "layout/scale.h"

#include <bit>

#include "layout/sorting.h"

namespace skipstone::layout {

Scale::Scale(std::vector<Key> borders, bool is_text) : borders_(std::move(borders)) {
  // Callers mostly join two sorted lists.
  const auto unsorted = std::ranges::is_sorted_until(borders_);
  if (!std::is_sorted(unsorted, borders_.end())) std::sort(unsorted, borders_.end());
  std::ranges::inplace_merge(borders_, unsorted);
  borders_.erase(std::ranges::unique(borders_).begin(), borders_.end());
  if (borders_.empty()) return;

  prefix_ = borders_.front().text.substr(0, shared_prefix(borders_.front().text, borders_.back().text));
  for (const Key& border : borders_) {
    const std::string_view rest = std::string_view(border.text).substr(prefix_.size());
    const uint64_t word = is_text ? text_word(rest, rest.data()) : border.word;
    first_with_word_.push_back(!words_.empty() && words_.back() == word ? first_with_word_.back()
                                                                        : words_.size());
    words_.push_back(word);
  }

  const int guide_bits = std::clamp<int>(std::bit_width(words_.size()) + 4, 8, 14);
  const uint64_t span = words_.back() - words_.front();
  shift_ = std::max<int>(std::bit_width(span), guide_bits) - guide_bits;
  guide_.resize((span >> shift_) + 1);
  for (const uint64_t word : words_) ++guide_[(word - words_.front()) >> shift_];
  first_step_ = std::bit_floor(*std::ranges::max_element(guide_));
  uint16_t before = 0;
  for (uint16_t& entry : guide_) before += std::exchange(entry, before);
  words_.resize(words_.size() + 2 * first_step_, ~uint64_t{0});
}

std::vector<Key> Scale::sampled_borders(const Keys& keys, size_t count) {
  std::vector<uint32_t> rows = spread_positions(keys.size(), count);
  std::erase_if(rows, [&](uint32_t row) { return keys.is_null(row); });
  const Keys sample = keys.take(rows);
  RowSorter sorter(rows.size());
  sorter.add(sample);
  const std::vector<uint32_t> order = sorter.sort().order;
  std::vector<Key> borders;
  for (size_t begin = 0, end = 1; begin < order.size(); begin = end++) {
    while (end < order.size() && sample.same(order[begin], order[end])) ++end;
    borders.push_back(sample.at(order[begin]));
    if (end - begin == 1) continue;
    if (std::optional<Key> next = successor(borders.back(), keys.is_text))
      borders.push_back(std::move(*next));
  }
  return borders;
}

inline size_t Scale::words_up_to(uint64_t word) const {
  const uint64_t* words = words_.data();
  size_t count =
      guide_[std::min<uint64_t>((std::max(word, words[0]) - words[0]) >> shift_, guide_.size() - 1)];
  for (size_t step = first_step_; step > 0; step /= 2) {
    count += __builtin_unpredictable(words[count + step - 1] <= word) ? step : 0;
  }
  return std::min(count, first_with_word_.size());
}

inline size_t Scale::texts_up_to(std::string_view text, const char* readable_end) const {
  if (!prefix_.empty() && !text.starts_with(prefix_)) return text < prefix_ ? 0 : borders_.size();
  const uint64_t word = text_word({text.data() + prefix_.size(), text.size() - prefix_.size()}, readable_end);
  const size_t count = words_up_to(word);
  if (static_cast<uint8_t>(word) != kTextGoesOn || count == 0 || words_[count - 1] != word) return count;
  const auto first = borders_.begin();
  return std::ranges::upper_bound(first + first_with_word_[count - 1], first + count, text, {},
                                  [](const Key& border) { return std::string_view(border.text); }) -
         first;
}

Codes Scale::encode(const Keys& keys) const {
  Codes codes(keys.size(), 1);
  if (!borders_.empty()) {
    for (size_t row = 0; row < keys.words.size(); ++row) codes[row] = 1 + words_up_to(keys.words[row]);
    for (size_t row = 0; row < keys.texts.size(); ++row)
      codes[row] = 1 + texts_up_to(keys.texts[row], keys.readable_end);
  }
  for (size_t row = 0; row < keys.nulls.size(); ++row)
    codes[row] = keys.nulls[row] != 0 ? kNullCode : codes[row];
  return codes;
}

Code Scale::code_of(const Key& key) const {
  return 1 + (std::ranges::upper_bound(borders_, key) - borders_.begin());
}

Code Scale::last_code_below(const Key& key) const {
  return 1 + (std::ranges::lower_bound(borders_, key) - borders_.begin());
}

}  // namespace skipstone::layout
