#include "parquet/write/keys.h"

#include <arrow/api.h>

#include <bit>
#include <cmath>
#include <cstring>
#include <limits>

namespace skipstone::parquet {
namespace {

using iceberg::TypeId;

constexpr char kSignBit = static_cast<char>(0x80);

// From a float's bits to its key, and back.
template <typename T>
T flip_negative(T bits) {
  return bits < 0 ? bits ^ std::numeric_limits<T>::max() : bits;
}

template <typename T>
auto real_of(T key) {
  return std::bit_cast<std::conditional_t<sizeof(T) == 4, float, double>>(flip_negative(key));
}

template <typename T>
void gather_integers(const iceberg::Type& type, const arrow::Array& array,
                     std::span<const uint32_t> positions, T* keys) {
  if (type.id == TypeId::kBoolean) {
    const auto& booleans = static_cast<const arrow::BooleanArray&>(array);
    for (const uint32_t position : positions) *keys++ = booleans.Value(position);
    return;
  }
  // A narrow decimal's value is the low end of its 16 bytes.
  const size_t width = array.type()->byte_width();
  const uint8_t* values = array.data()->buffers[1]->data() + array.offset() * width;
  for (size_t i = 0; i < positions.size(); ++i)
    std::memcpy(keys + i, values + positions[i] * width, sizeof(T));
  if (type.is_floating()) std::transform(keys, keys + positions.size(), keys, flip_negative<T>);
}

}  // namespace

template <typename T>
Keys<T>::Keys(const Leaf& leaf, const arrow::Array& array, std::span<const uint32_t> positions)
    : leaf_(leaf), keys_(positions.size()) {
  if (positions.empty()) return;
  if constexpr (std::is_integral_v<T>) {
    gather_integers(leaf.field().type, array, positions, keys_.data());
  } else if (leaf.column->physical_type() == ::parquet::Type::BYTE_ARRAY) {
    const auto& strings = static_cast<const arrow::BinaryArray&>(array);
    for (size_t i = 0; i < positions.size(); ++i) keys_[i] = strings.GetView(positions[i]);
  } else {
    const auto& values = static_cast<const arrow::FixedSizeBinaryArray&>(array);
    for (size_t i = 0; i < positions.size(); ++i) keys_[i] = values.GetView(positions[i]);
    if (leaf.field().type.id != TypeId::kDecimal) return;
    const size_t width = leaf.column->type_length();
    decimals_.resize(keys_.size() * width);
    for (size_t i = 0; i < keys_.size(); ++i) {
      char* key = decimals_.data() + i * width;
      std::reverse_copy(keys_[i].begin(), keys_[i].begin() + width, key);
      key[0] ^= kSignBit;
      keys_[i] = {key, width};
    }
  }
}

template <typename T>
bool Keys<T>::is_nan(T key) const {
  if constexpr (std::is_integral_v<T>) return leaf_.field().type.is_floating() && std::isnan(real_of(key));
  return false;
}

template <typename T>
void Keys<T>::append_plain(std::span<const T> keys, std::string& out) const {
  const iceberg::Type& type = leaf_.field().type;
  const auto extend = [&out](size_t bytes) {
    out.resize(out.size() + bytes);
    return out.data() + out.size() - bytes;
  };
  if constexpr (std::is_integral_v<T>) {
    if (type.id == TypeId::kBoolean) {
      char* bits = extend((keys.size() + 7) / 8);
      for (size_t i = 0; i < keys.size(); ++i) bits[i / 8] |= static_cast<char>(keys[i] << (i % 8));
    } else if (type.is_floating()) {
      char* next = extend(keys.size_bytes());
      for (const T key : keys) {
        const T bits = flip_negative(key);
        std::memcpy(next, &bits, sizeof bits);
        next += sizeof bits;
      }
    } else {
      out.append(reinterpret_cast<const char*>(keys.data()), keys.size_bytes());
    }
  } else {
    const size_t prefix = leaf_.column->physical_type() == ::parquet::Type::BYTE_ARRAY ? sizeof(uint32_t) : 0;
    size_t bytes = 0;
    for (const T key : keys) bytes += prefix + key.size();
    char* next = extend(bytes);
    for (const T key : keys) {
      const auto size = static_cast<uint32_t>(key.size());
      if (prefix > 0) std::memcpy(next, &size, sizeof size);
      key.copy(next + prefix, size);
      if (type.id == TypeId::kDecimal) *next ^= kSignBit;
      next += prefix + size;
    }
  }
}

template <typename T>
std::string Keys<T>::stored_bytes(T key) const {
  if constexpr (!std::is_integral_v<T>) {
    if (leaf_.column->physical_type() == ::parquet::Type::BYTE_ARRAY) return std::string(key);
  }
  std::string bytes;
  append_plain({&key, 1}, bytes);
  return bytes;
}

template <typename T>
Value Keys<T>::value_of(T key) const {
  const iceberg::Type& type = leaf_.field().type;
  if constexpr (std::is_integral_v<T>) {
    if (type.is_floating()) return Value::real(real_of(key));
    return type.id == TypeId::kDecimal ? Value::decimal(key) : Value::integer(key);
  } else {
    if (type.id != TypeId::kDecimal) return Value::bytes(std::string(key));
    Int128 unscaled = static_cast<uint8_t>(key[0]) - 128;
    for (const char byte : key.substr(1)) unscaled = unscaled * 256 + static_cast<uint8_t>(byte);
    return Value::decimal(unscaled);
  }
}

template class Keys<int32_t>;
template class Keys<int64_t>;
template class Keys<std::string_view>;

}  // namespace skipstone::parquet
