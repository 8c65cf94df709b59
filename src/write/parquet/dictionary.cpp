#include "write/parquet/dictionary.h"

#include <algorithm>
#include <bit>
#include <cstring>
#include <numeric>
#include <string_view>

namespace skipstone::write {
namespace {

constexpr size_t kProbeValues = 4096;
constexpr size_t kMaxProbeEntries = kProbeValues * 31 / 32;

template <typename Word>
uint64_t load(const char* bytes) {
  Word word;
  std::memcpy(&word, bytes, sizeof word);
  return word;
}

// Equal values have equal prints. So have only they, but for strings of more than 16 bytes.
struct Print {
  uint64_t head = 0;
  uint64_t tail = 0;
  uint32_t size = 0;

  bool operator==(const Print& other) const = default;
  uint64_t hash() const {
    return (head ^ std::rotl(tail * 0xC2B2AE3D27D4EB4F, 29) ^ size) * 0x9E3779B97F4A7C15;
  }
};

Print print_of(int64_t value) { return {static_cast<uint64_t>(value)}; }

Print print_of(std::string_view value) {
  const auto size = static_cast<uint32_t>(value.size());
  const char* bytes = value.data();
  if (size > 16) return {std::hash<std::string_view>()(value), 0, size};
  if (size >= 8) return {load<uint64_t>(bytes), load<uint64_t>(bytes + size - 8), size};
  if (size >= 4) return {load<uint32_t>(bytes), load<uint32_t>(bytes + size - 4), size};
  if (size == 0) return {};
  return {load<uint8_t>(bytes) | load<uint8_t>(bytes + size / 2) << 8, load<uint8_t>(bytes + size - 1), size};
}

// Numbers values in the order in which they are first seen.
template <typename T>
class Numbering {
 public:
  uint32_t number_of(T value) {
    const Print print = print_of(value);
    for (size_t at = print.hash() >> shift_;; at = (at + 1) & (slots_.size() - 1)) {
      const uint32_t slot = slots_[at];
      if (slot == 0) return add(at, value, print);
      if (prints_[slot - 1] == print && (print.size <= 16 || values_[slot - 1] == value)) return slot - 1;
    }
  }
  const std::vector<T>& values() const { return values_; }

 private:
  [[gnu::noinline]] uint32_t add(size_t at, T value, const Print& print) {
    values_.push_back(value);
    prints_.push_back(print);
    slots_[at] = values_.size();
    if (values_.size() * 4 > slots_.size()) grow();
    return values_.size() - 1;
  }

  void grow() {
    slots_.assign(slots_.size() * 4, 0);
    shift_ -= 2;
    for (size_t i = 0; i < prints_.size(); ++i) {
      size_t at = prints_[i].hash() >> shift_;
      while (slots_[at] != 0) at = (at + 1) & (slots_.size() - 1);
      slots_[at] = i + 1;
    }
  }

  int shift_ = 64 - 10;
  std::vector<uint32_t> slots_ = std::vector<uint32_t>(1024);  // a value's number plus one
  std::vector<T> values_;
  std::vector<Print> prints_;
};

template <typename T>
std::optional<Dictionary<T>> by_hashing(std::span<const T> values, size_t max_entries) {
  Numbering<T> numbering;
  const std::vector<T>& seen = numbering.values();
  Dictionary<T> dictionary;
  dictionary.codes.resize(values.size());
  for (size_t start = 0; start < values.size(); start += kProbeValues) {
    const size_t end = std::min(start + kProbeValues, values.size());
    for (size_t i = start; i < end; ++i) dictionary.codes[i] = numbering.number_of(values[i]);
    if (seen.size() > max_entries || (start == 0 && seen.size() > kMaxProbeEntries)) return std::nullopt;
  }

  std::vector<uint32_t> order(seen.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::sort(order, {}, [&](uint32_t number) { return seen[number]; });
  std::vector<uint32_t> code_of(seen.size());
  for (const uint32_t number : order) {
    code_of[number] = dictionary.entries.size();
    dictionary.entries.push_back(seen[number]);
  }
  for (uint32_t& code : dictionary.codes) code = code_of[code];
  return dictionary;
}

// For integers in a narrow range: a table with a place for each, which also sorts them.
template <typename T>
std::optional<Dictionary<T>> by_table(std::span<const T> values, T min, size_t range, size_t max_entries) {
  std::vector<uint32_t> table(range + 1);
  for (const T value : values) table[value - min] = 1;
  if (std::reduce(table.begin(), table.end()) > max_entries) return std::nullopt;
  Dictionary<T> dictionary;
  for (size_t i = 0; i <= range; ++i) {
    if (table[i] == 0) continue;
    table[i] = dictionary.entries.size();
    dictionary.entries.push_back(min + static_cast<T>(i));
  }
  dictionary.codes.resize(values.size());
  for (size_t i = 0; i < values.size(); ++i) dictionary.codes[i] = table[values[i] - min];
  return dictionary;
}

void append_varint(uint64_t number, std::string& out) {
  for (; number >= 128; number >>= 7) out += static_cast<char>(number | 128);
  out += static_cast<char>(number);
}

// The last group of eight is padded with zeros.
void append_packed(std::span<const uint32_t> values, int bit_width, std::string& out) {
  if (values.empty()) return;
  const size_t groups = (values.size() + 7) / 8;
  append_varint(groups << 1 | 1, out);
  const size_t end = out.size() + groups * bit_width;
  out.resize(end + sizeof(uint64_t));
  char* next = out.data() + end - groups * bit_width;
  uint64_t word = 0;
  unsigned bits = 0;
  for (const uint32_t value : values) {
    word |= uint64_t{value} << bits;
    bits += bit_width;
    std::memcpy(next, &word, sizeof word);
    next += bits / 8;
    word >>= bits & ~7U;
    bits &= 7;
  }
  out.resize(end);
}

}  // namespace

template <typename T>
std::optional<Dictionary<T>> build_dictionary(std::span<const T> values, size_t max_entries) {
  if constexpr (std::is_integral_v<T>) {
    T min = values[0];
    T max = values[0];
    for (const T value : values) {
      min = std::min(min, value);
      max = std::max(max, value);
    }
    const uint64_t range = static_cast<uint64_t>(max) - static_cast<uint64_t>(min);
    if (range <= values.size()) return by_table(values, min, range, max_entries);
  }
  return by_hashing(values, max_entries);
}

template std::optional<Dictionary<int32_t>> build_dictionary(std::span<const int32_t>, size_t);
template std::optional<Dictionary<int64_t>> build_dictionary(std::span<const int64_t>, size_t);
template std::optional<Dictionary<std::string_view>> build_dictionary(std::span<const std::string_view>,
                                                                      size_t);

void append_run(uint32_t value, size_t count, int bit_width, std::string& out) {
  append_varint(count << 1, out);
  out.append(reinterpret_cast<const char*>(&value), (bit_width + 7) / 8);
}

void append_hybrid(std::span<const uint32_t> values, int bit_width, std::string& out) {
  // A shorter run saves little, and breaks up the packed stretches that decode fastest.
  const size_t min_run = bit_width <= 2 ? 48 : 16;
  size_t packed_from = 0;
  size_t at = 0;
  while (at + min_run <= values.size()) {
    size_t end = at;
    if (values[at] == values[at + min_run - 1]) {
      while (end < values.size() && values[end] == values[at]) ++end;
    }
    if (end - at < min_run) {
      at += 8;
      continue;
    }
    append_packed(values.subspan(packed_from, at - packed_from), bit_width, out);
    append_run(values[at], end - at, bit_width, out);
    packed_from = at = end;
  }
  append_packed(values.subspan(packed_from), bit_width, out);
}

}  // namespace skipstone::write
