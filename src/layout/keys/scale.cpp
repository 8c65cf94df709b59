#include "layout/keys/scale.h"

#include <bit>

#include "layout/keys/sorting.h"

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
    has_long_text_ |= rest.size() >= kTextGoesOn;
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

std::vector<Key> Scale::sampled_borders(const KeyColumn& column, size_t count) {
  const Keys sample = column.take(spread_positions(column.size(), count)).keys();
  RowSorter sorter(sample.size());
  sorter.add(sample);
  std::vector<uint32_t> order = sorter.sort().order;
  std::erase_if(order, [&](uint32_t row) { return sample.is_null(row); });
  std::vector<Key> borders;
  for (size_t begin = 0, end = 1; begin < order.size(); begin = end++) {
    while (end < order.size() && sample.same(order[begin], order[end])) ++end;
    borders.push_back(sample.at(order[begin]));
    if (end - begin == 1) continue;
    if (std::optional<Key> next = successor(borders.back(), sample.is_text))
      borders.push_back(std::move(*next));
  }
  return borders;
}

// Each step is taken for all rows before the next, so that no load waits for another.
void Scale::encode_words(const std::vector<uint64_t>& words, Code* codes) const {
  const size_t rows = words.size();
  const uint64_t least = words_.front();
  const uint64_t last_entry = guide_.size() - 1;
  for (size_t row = 0; row < rows; ++row) {
    codes[row] = guide_[std::min((std::max(words[row], least) - least) >> shift_, last_entry)];
  }
  for (auto step = static_cast<Code>(first_step_); step > 0; step /= 2) {
    const uint64_t* ahead = words_.data() + step - 1;
    for (size_t row = 0; row < rows; ++row) {
      codes[row] += step & -static_cast<int>(ahead[static_cast<uint16_t>(codes[row])] <= words[row]);
    }
  }
  const auto count = static_cast<uint16_t>(borders_.size());
  for (size_t row = 0; row < rows; ++row) codes[row] = 1 + std::min<uint16_t>(codes[row], count);
}

void Scale::encode_texts(const Keys& keys, Code* codes) const {
  std::vector<uint64_t> words(keys.size());
  if (prefix_.empty()) {
    std::ranges::transform(keys.texts, words.begin(),
                           [end = keys.readable_end](std::string_view text) { return text_word(text, end); });
  } else {
    std::ranges::transform(keys.texts, words.begin(), [&](std::string_view text) {
      return text.starts_with(prefix_) ? text_word(text.substr(prefix_.size()), keys.readable_end) : 0;
    });
  }
  encode_words(words, codes);
  if (prefix_.empty() && !has_long_text_) return;
  for (size_t row = 0; row < words.size(); ++row) {
    const std::string_view text = keys.texts[row];
    if (words[row] == 0 && !text.starts_with(prefix_)) {
      codes[row] = text < prefix_ ? 1 : last_code();
    } else if (static_cast<uint8_t>(words[row]) == kTextGoesOn && codes[row] > 1 &&
               words_[codes[row] - 2] == words[row]) {
      const auto first = borders_.begin();
      codes[row] = 1 + (std::ranges::upper_bound(
                            first + first_with_word_[codes[row] - 2], first + codes[row] - 1, text, {},
                            [](const Key& border) { return std::string_view(border.text); }) -
                        first);
    }
  }
}

void Scale::encode(const Keys& keys, Code* codes) const {
  if (borders_.empty()) {
    std::fill_n(codes, keys.size(), 1);
  } else if (keys.is_text) {
    encode_texts(keys, codes);
  } else {
    encode_words(keys.words, codes);
  }
  for (size_t row = 0; row < keys.nulls.size(); ++row)
    codes[row] = keys.nulls[row] != 0 ? kNullCode : codes[row];
}

Codes Scale::encode(const KeyColumn& column) const {
  constexpr size_t kCachedRows = 2048;
  Codes codes(column.size());
  for (size_t first = 0; first < codes.size(); first += kCachedRows)
    encode(column.keys(first, kCachedRows), &codes[first]);
  return codes;
}

Code Scale::code_of(const Key& key) const {
  return 1 + (std::ranges::upper_bound(borders_, key) - borders_.begin());
}

Code Scale::last_code_below(const Key& key) const {
  return 1 + (std::ranges::lower_bound(borders_, key) - borders_.begin());
}

}  // namespace skipstone::layout
