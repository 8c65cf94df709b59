#include "layout/curve.h"

#include <array>

#include "layout/vectorised.h"

namespace skipstone::layout {
namespace {

constexpr int kCoordinateBits = 16;
constexpr size_t kLanes = 64;
using Lanes = uint16_t __attribute__((vector_size(kLanes * sizeof(uint16_t))));

// Turns coordinates into those whose interleaved bits are the Hilbert position. The method is John
// Skilling's, from "Programming the Hilbert curve" (2004), here without branches.
SKIPSTONE_VECTORISED void to_hilbert(Lanes* axes, size_t count, int bits) {
  for (int bit = bits - 1; bit > 0; --bit) {
    const auto below = static_cast<uint16_t>((1U << bit) - 1);
    for (size_t axis = 0; axis < count; ++axis) {
      const Lanes is_set = -(axes[axis] >> bit & 1);
      const Lanes swapped = (axes[0] ^ axes[axis]) & below & ~is_set;
      axes[0] ^= swapped | (is_set & below);
      axes[axis] ^= swapped;
    }
  }
  for (size_t axis = 1; axis < count; ++axis) axes[axis] ^= axes[axis - 1];
  Lanes parity = axes[count - 1] >> 1;
  for (int shift = 1; shift < kCoordinateBits; shift *= 2) parity ^= parity >> shift;
  for (size_t axis = 0; axis < count; ++axis) axes[axis] ^= parity;
}

}  // namespace

std::vector<uint16_t> quantiles_of_codes(const Codes& sample, Code last_code) {
  std::vector<uint64_t> counts(last_code + 1);
  for (const Code code : sample) ++counts[code];
  std::vector<uint16_t> quantiles;
  quantiles.reserve(counts.size());
  uint64_t before = 0;
  for (const uint64_t count : counts) {
    quantiles.push_back(((2 * before + count) << kCoordinateBits) / (2 * sample.size() + 1));
    before += count;
  }
  return quantiles;
}

std::vector<uint16_t> coordinates_of(const Codes& codes, const std::vector<uint16_t>& quantiles) {
  std::vector<uint16_t> coordinates(codes.size());
  for (size_t row = 0; row < codes.size(); ++row) coordinates[row] = quantiles[codes[row]];
  return coordinates;
}

std::vector<uint64_t> curve_positions(Method method, std::span<const std::vector<uint16_t>> axes) {
  const size_t count = axes.size();
  const int bits = std::min<int>(kCoordinateBits, 64 / count);
  // A byte's bits, `count` places apart, for the low and the high byte of a coordinate.
  std::array<std::array<uint64_t, 256>, 2> spread{};
  for (int bit = 0; bit < bits; ++bit) {
    for (unsigned byte = 0; byte < 256; ++byte)
      spread[bit / 8][byte] |= uint64_t{byte >> (bit % 8) & 1} << (bit * count);
  }

  std::vector<uint64_t> positions(axes.front().size());
  Lanes block[kMaxCurveColumns] = {};
  for (size_t start = 0; start < positions.size(); start += kLanes) {
    const size_t rows = std::min(kLanes, positions.size() - start);
    for (size_t axis = 0; axis < count; ++axis) {
      std::memcpy(&block[axis], &axes[axis][start], rows * sizeof(uint16_t));
      block[axis] >>= kCoordinateBits - bits;
    }
    if (method == Method::kHilbert) to_hilbert(block, count, bits);
    uint64_t* out = &positions[start];
    for (size_t axis = 0; axis < count; ++axis) {
      uint16_t lanes[kLanes];
      std::memcpy(lanes, &block[axis], sizeof(lanes));
      for (size_t row = 0; row < rows; ++row) {
        out[row] = out[row] << 1 | spread[0][lanes[row] & 255] | spread[1][lanes[row] >> 8];
      }
    }
  }
  return positions;
}

}  // namespace skipstone::layout
