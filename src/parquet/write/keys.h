// A leaf's values as keys: int32_t, int64_t or std::string_view, whose natural order is the column's.
//
// So one encoder serves every type. A float's key is its bits, rearranged to order as a signed integer, with
// -0.0 below 0.0 and NaN beyond the infinities. A wide decimal's is big-endian with the sign bit flipped.
#pragma once

#include <arrow/type_fwd.h>

#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "parquet/write/format.h"

namespace skipstone::parquet {

template <typename T>
class Keys {
 public:
  // Of the array's elements at `positions`, none of them NULL. The array must outlive the keys.
  Keys(const Leaf& leaf, const arrow::Array& array, std::span<const uint32_t> positions);
  Keys(const Keys&) = delete;
  Keys& operator=(const Keys&) = delete;

  std::span<const T> all() const { return keys_; }
  bool is_nan(T key) const;

  void append_plain(std::span<const T> keys, std::string& out) const;  // Parquet's PLAIN encoding
  std::string stored_bytes(T key) const;  // as Parquet's statistics and Bloom filters take a value
  Value value_of(T key) const;

 private:
  const Leaf& leaf_;
  std::vector<T> keys_;
  std::string decimals_;  // what a wide decimal's keys point to
};

}  // namespace skipstone::parquet
