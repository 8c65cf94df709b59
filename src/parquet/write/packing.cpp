#include "parquet/write/packing.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cstring>

namespace skipstone::parquet {
namespace {

// With up to 7 left over from before, this many bits fit in a word.
constexpr unsigned kBitsAtOnce = 56;

void append_varint(uint64_t number, std::string& out) {
  for (; number >= 128; number >>= 7) out += static_cast<char>(number | 128);
  out += static_cast<char>(number);
}

void append_zigzag(int64_t number, std::string& out) {
  append_varint(static_cast<uint64_t>(number) << 1 ^ static_cast<uint64_t>(number >> 63), out);
}

template <size_t kValuesAtOnce, typename T>
void pack(std::span<const T> values, unsigned bit_width, char* next) {
  uint64_t word = 0;
  unsigned bits = 0;
  for (size_t at = 0; at < values.size(); at += kValuesAtOnce) {
    uint64_t some = 0;
    for (size_t i = kValuesAtOnce; i-- > 0;) some = some << bit_width | values[at + i];
    word |= some << bits;
    bits += kValuesAtOnce * bit_width;
    std::memcpy(next, &word, sizeof word);
    next += bits / 8;
    word >>= bits & ~7U;
    bits &= 7;
  }
}

// Takes whole groups of eight values. `bit_width` is T's own, or else at most kBitsAtOnce.
template <typename T>
void append_bits(std::span<const T> values, unsigned bit_width, std::string& out) {
  if (bit_width == 8 * sizeof(T)) {
    out.append(reinterpret_cast<const char*>(values.data()), values.size_bytes());
    return;
  }
  const size_t start = out.size();
  const size_t end = start + values.size() / 8 * bit_width;
  out.resize(end + sizeof(uint64_t));
  const auto packer = 8 * bit_width <= kBitsAtOnce   ? pack<8, T>
                      : 4 * bit_width <= kBitsAtOnce ? pack<4, T>
                      : 2 * bit_width <= kBitsAtOnce ? pack<2, T>
                                                     : pack<1, T>;
  packer(values, bit_width, out.data() + start);
  out.resize(end);
}

// The last group of eight is padded with zeros.
void append_packed(std::span<const uint32_t> values, int bit_width, std::string& out) {
  if (values.empty()) return;
  append_varint((values.size() + 7) / 8 << 1 | 1, out);
  const std::span<const uint32_t> whole = values.first(values.size() / 8 * 8);
  append_bits(whole, bit_width, out);
  if (whole.size() == values.size()) return;
  std::array<uint32_t, 8> last{};
  std::ranges::copy(values.subspan(whole.size()), last.begin());
  append_bits<uint32_t>(last, bit_width, out);
}

}  // namespace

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

template <typename T>
void append_deltas(std::span<const T> values, std::string& out) {
  using Unsigned = std::make_unsigned_t<T>;  // differences wrap around
  constexpr size_t kMiniblocks = 4;
  constexpr size_t kMiniblockValues = 8 * sizeof(T);
  std::array<Unsigned, kMiniblocks * kMiniblockValues> block{};
  for (const size_t number : {block.size(), kMiniblocks, values.size()}) append_varint(number, out);
  append_zigzag(values.empty() ? 0 : values[0], out);

  for (size_t start = 1; start < values.size(); start += block.size()) {
    const size_t count = std::min(block.size(), values.size() - start);
    T least = std::numeric_limits<T>::max();
    for (size_t i = 0; i < count; ++i) {
      block[i] = static_cast<Unsigned>(values[start + i]) - static_cast<Unsigned>(values[start + i - 1]);
      least = std::min(least, static_cast<T>(block[i]));
    }
    std::fill(block.begin() + count, block.end(), least);
    append_zigzag(least, out);
    const size_t widths = out.size();
    out.append(kMiniblocks, 0);
    for (size_t i = 0; i * kMiniblockValues < count; ++i) {
      const std::span miniblock = std::span(block).subspan(i * kMiniblockValues, kMiniblockValues);
      Unsigned bits = 0;
      for (Unsigned& delta : miniblock) bits |= delta -= static_cast<Unsigned>(least);
      const unsigned needed = std::bit_width(bits);
      const unsigned bit_width = needed <= kBitsAtOnce ? needed : 64;
      out[widths + i] = static_cast<char>(bit_width);
      append_bits<Unsigned>(miniblock, bit_width, out);
    }
  }
}

template void append_deltas(std::span<const int32_t>, std::string&);
template void append_deltas(std::span<const int64_t>, std::string&);

}  // namespace skipstone::parquet
