// A column of any primitive type as keys that compare as its values do: unsigned words or byte strings.
#pragma once

#include <arrow/type_fwd.h>

#include <algorithm>
#include <cstdint>
#include <cstring>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "iceberg/types/partition_spec.h"

namespace skipstone::layout {

// The keys of one type all use `word`, or all use `text`.
struct Key {
  uint64_t word = 0;
  std::string text;

  auto operator<=>(const Key& other) const = default;
};

// Strings, binaries, UUIDs, and decimals too wide for a word.
bool has_text_keys(const iceberg::Type& type);
Key key_of(const Value& value, const iceberg::Type& type);  // the value is not NULL
// The least key above `key`, if there is one.
std::optional<Key> successor(Key key, bool is_text);

// A text_word() ends in this when its text goes on. Otherwise equal words mean equal texts.
constexpr uint8_t kTextGoesOn = 8;

// The first seven bytes and the length, in a word of the same order. Bytes before `readable_end` may be read.
inline uint64_t text_word(std::string_view text, const char* readable_end) {
  const size_t length = std::min<size_t>(text.size(), kTextGoesOn - 1);
  uint64_t word = 0;
  if (readable_end - text.data() >= 8) {
    std::memcpy(&word, text.data(), 8);
  } else {
    std::copy_n(text.data(), length, reinterpret_cast<char*>(&word));
  }
  return (__builtin_bswap64(word) & ~(~uint64_t{0} >> (8 * length))) |
         std::min<size_t>(text.size(), kTextGoesOn);
}

inline size_t shared_prefix(std::string_view left, std::string_view right) {
  return std::ranges::mismatch(left, right).in1 - left.begin();
}

// The key of a NULL row is arbitrary, but may be read.
struct Keys {
  bool is_text = false;
  std::vector<uint64_t> words;
  std::vector<std::string_view> texts;  // all in one buffer, which `owner` keeps
  const char* readable_end = nullptr;   // of that buffer
  std::vector<uint8_t> nulls;           // empty when no row is NULL
  std::shared_ptr<const void> owner;

  size_t size() const { return is_text ? texts.size() : words.size(); }
  bool is_null(size_t row) const { return !nulls.empty() && nulls[row] != 0; }
  Key at(size_t row) const {
    return is_text ? Key{.text = std::string(texts[row])} : Key{.word = words[row]};
  }
  bool same(size_t left, size_t right) const {
    return is_text ? texts[left] == texts[right] : words[left] == words[right];
  }
};

// A scalar field of some rows, from which keys are made as they are needed.
class KeyColumn {
 public:
  KeyColumn(const arrow::RecordBatch& rows, const iceberg::Schema& schema, int field_id,
            iceberg::Transform transform = {});

  size_t size() const;
  bool is_text() const { return has_text_keys(transform_.result_type(type_)); }
  Keys keys() const { return keys(0, size()); }
  Keys keys(size_t first, size_t count) const;
  KeyColumn take(std::span<const uint32_t> rows) const;
  KeyColumn nullness() const;  // a boolean column: whether this one is NULL

 private:
  std::shared_ptr<arrow::Array> array_;
  iceberg::Type type_;
  iceberg::Transform transform_;
};

std::shared_ptr<arrow::RecordBatch> take_rows(const std::shared_ptr<arrow::RecordBatch>& batch,
                                              std::span<const uint32_t> rows);

// One position from each of `count` equal stretches of `total`, or all of them. Always the same ones.
std::vector<uint32_t> spread_positions(size_t total, size_t count);

}  // namespace skipstone::layout
