#include "layout/curves/curve.h"

#include "layout/keys/vectorised.h"

namespace skipstone::layout {
namespace {

constexpr int kCoordinateBits = 16;
constexpr size_t kLanes = 128;
using Lanes = uint16_t __attribute__((vector_size(kLanes * sizeof(uint16_t))));

// Turns coordinates into those whose interleaved bits are the Hilbert position. The method is John
// Skilling's, from "Programming the Hilbert curve" (2004), here without branches.
SKIPSTONE_VECTORISED void to_hilbert(Lanes* axes, size_t count, int bits) {
  Lanes first = axes[0];
  for (int bit = bits - 1; bit > 0; --bit) {
    const auto below = static_cast<uint16_t>((1U << bit) - 1);
    first ^= -(first >> bit & 1) & below;
    for (size_t axis = 1; axis < count; ++axis) {
      const Lanes inverted = -(axes[axis] >> bit & 1) & below;
      const Lanes swapped = (first ^ axes[axis]) & (inverted ^ below);
      first ^= swapped | inverted;
      axes[axis] ^= swapped;
    }
  }
  axes[0] = first;
  for (size_t axis = 1; axis < count; ++axis) axes[axis] ^= axes[axis - 1];
  Lanes parity = axes[count - 1] >> 1;
  for (int shift = 1; shift < kCoordinateBits; shift *= 2) parity ^= parity >> shift;
  for (size_t axis = 0; axis < count; ++axis) axes[axis] ^= parity;
}

// Moves a coordinate's bits `count` places apart, in groups of 8, 4, 2 and 1.
struct Spreading {
  Spreading(size_t count, int bits) {
    for (int step = 0, group = 8; group > 0; ++step, group /= 2) {
      shifts[step] = group < bits ? group * (count - 1) : 0;
      for (int bit = 0; bit < bits; ++bit)
        masks[step] |= uint64_t{1} << (bit / group * group * count + bit % group);
    }
  }

  uint64_t shifts[4] = {};
  uint64_t masks[4] = {};
};

SKIPSTONE_VECTORISED void interleave(const Lanes* axes, size_t count, const Spreading& spreading,
                                     uint64_t* __restrict positions) {
  for (size_t lane = 0; lane < kLanes; ++lane) positions[lane] = 0;
  for (size_t axis = 0; axis < count; ++axis) {
    uint16_t coordinates[kLanes];
    std::memcpy(coordinates, &axes[axis], sizeof(coordinates));
    for (size_t lane = 0; lane < kLanes; ++lane) {
      uint64_t spread = coordinates[lane];
      for (int step = 0; step < 4; ++step)
        spread = (spread | spread << spreading.shifts[step]) & spreading.masks[step];
      positions[lane] = positions[lane] << 1 | spread;
    }
  }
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
  const Spreading spreading(count, bits);
  const size_t rows = axes.front().size();
  std::vector<uint64_t> positions(rows + kLanes);
  Lanes block[kMaxCurveColumns] = {};
  for (size_t start = 0; start < rows; start += kLanes) {
    for (size_t axis = 0; axis < count; ++axis) {
      std::memcpy(&block[axis], &axes[axis][start], std::min(kLanes, rows - start) * sizeof(uint16_t));
      block[axis] >>= kCoordinateBits - bits;
    }
    if (method == Method::kHilbert) to_hilbert(block, count, bits);
    interleave(block, count, spreading, &positions[start]);
  }
  positions.resize(rows);
  return positions;
}

}  // namespace skipstone::layout
