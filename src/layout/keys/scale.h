// Ranks: a column's keys as small codes of the same order, whatever their type, range or skew.
//
// Borders cut the keys into cells. NULL has code 0, keys below the first border have 1, keys from there to
// below the second have 2, and so on. Immutable.
#pragma once

#include <cstdint>
#include <vector>

#include "layout/keys/keys.h"

namespace skipstone::layout {

using Code = int16_t;
using Codes = std::vector<Code>;

constexpr Code kNullCode = 0;
constexpr Code kMaxCode = 32000;

class Scale {
 public:
  // Fewer than kMaxCode borders, in any order, with repeats.
  Scale(std::vector<Key> borders, bool is_text);

  // At most `count` borders: the values of that many evenly spread rows. Frequent ones get cells to
  // themselves.
  static std::vector<Key> sampled_borders(const KeyColumn& column, size_t count);

  Codes encode(const KeyColumn& column) const;
  void encode(const Keys& keys, Code* codes) const;
  Code code_of(const Key& key) const;
  Code last_code_below(const Key& key) const;
  Code last_code() const { return static_cast<Code>(borders_.size() + 1); }
  const Key& least_key(Code code) const { return borders_[code - 2]; }  // for codes from 2 on

 private:
  void encode_words(const std::vector<uint64_t>& words, Code* codes) const;
  void encode_texts(const Keys& keys, Code* codes) const;

  std::vector<Key> borders_;
  std::string prefix_;           // that all texts among the borders share
  std::vector<uint64_t> words_;  // of the borders, after the prefix; padded with the greatest word
  std::vector<uint16_t> first_with_word_;
  bool has_long_text_ = false;
  // A search starts at guide_[(word - words_[0]) >> shift_], and needs the same few steps for every word.
  std::vector<uint16_t> guide_;
  int shift_ = 0;
  size_t first_step_ = 0;
};

}  // namespace skipstone::layout
