// Every page is checked each time that it is read. The CRC-32 of zlib, Arrow and aws-checksums goes by
// tables, at a speed that a scan would notice, so long inputs are first shortened by carry-less
// multiplication.
//
// A CRC is the remainder of the input, taken as a polynomial. So 16 bytes can be "folded": multiplied by the
// remainder of x to the power of a distance, and added to the bytes at that distance, without changing it.
#include "parquet/checksums.h"

#include <arrow/util/crc32.h>

#include <array>

// Highway compiles this file once for each set of instructions that is left here, and picks one at run time.
#define HWY_DISABLED_TARGETS (HWY_SSSE3 | HWY_AVX2 | HWY_AVX3 | HWY_AVX3_ZEN4 | HWY_AVX3_SPR | HWY_AVX10_2)
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "parquet/checksums.cpp"
#include <hwy/foreach_target.h>  // must come before highway.h
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace skipstone::parquet::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;

constexpr size_t kBlockBytes = 16;
using Wide = hn::ScalableTag<uint64_t>;
using Block = hn::Full128<uint64_t>;

// The remainder of x to this power. As in the CRC itself, the lowest bit holds the highest coefficient.
constexpr uint64_t remainder_of_power(size_t power) {
  constexpr uint32_t kPolynomial = 0xEDB88320;
  uint32_t remainder = 0x80000000;
  for (; power > 0; --power) remainder = (remainder >> 1) ^ ((remainder & 1) != 0 ? kPolynomial : 0);
  return uint64_t{remainder} << 1;
}

template <typename Tag>
HWY_INLINE hn::Vec<Tag> load(Tag tag, const uint8_t* bytes) {
  return hn::BitCast(tag, hn::LoadU(hn::Repartition<uint8_t, Tag>(), bytes));
}

// Folds each block of `earlier` into that of `later`, which lies kDistance bytes further on.
template <size_t kDistance, typename Vector>
HWY_INLINE Vector fold(Vector earlier, Vector later) {
  constexpr uint64_t kForFirstHalf = remainder_of_power((8 * kDistance) + 32);
  constexpr uint64_t kForSecondHalf = remainder_of_power((8 * kDistance) - 32);
  const Vector factors = hn::Dup128VecFromValues(hn::DFromV<Vector>(), kForFirstHalf, kForSecondHalf);
  return hn::Xor3(hn::CLMulLower(earlier, factors), hn::CLMulUpper(earlier, factors), later);
}

uint32_t folded_checksum(const uint8_t* next, size_t size) {
  constexpr size_t kWidth = hn::MaxLanes(Wide()) * sizeof(uint64_t);
  if (size < kWidth) return arrow::internal::crc32(0, next, size);
  const uint8_t* const end = next + size;
  const auto has = [&](size_t bytes) { return static_cast<size_t>(end - next) >= bytes; };

  // This CRC begins by inverting the first four bytes.
  auto sum =
      hn::Xor(load(Wide(), next), hn::IfThenElseZero(hn::FirstN(Wide(), 1), hn::Set(Wide(), UINT32_MAX)));
  next += kWidth;
  if (has(3 * kWidth)) {
    // Four sums, so that no multiplication waits for the one before it.
    auto second = load(Wide(), next);
    auto third = load(Wide(), next + kWidth);
    auto fourth = load(Wide(), next + (2 * kWidth));
    for (next += 3 * kWidth; has(4 * kWidth); next += 4 * kWidth) {
      sum = fold<4 * kWidth>(sum, load(Wide(), next));
      second = fold<4 * kWidth>(second, load(Wide(), next + kWidth));
      third = fold<4 * kWidth>(third, load(Wide(), next + (2 * kWidth)));
      fourth = fold<4 * kWidth>(fourth, load(Wide(), next + (3 * kWidth)));
    }
    sum = fold<kWidth>(fold<2 * kWidth>(sum, third), fold<2 * kWidth>(second, fourth));
  }
  for (; has(kWidth); next += kWidth) sum = fold<kWidth>(sum, load(Wide(), next));

  std::array<uint64_t, kWidth / sizeof(uint64_t)> words;
  hn::StoreU(sum, Wide(), words.data());
  auto block = hn::LoadU(Block(), words.data());
  for (size_t i = 2; i < words.size(); i += 2)
    block = fold<kBlockBytes>(block, hn::LoadU(Block(), &words[i]));
  for (; has(kBlockBytes); next += kBlockBytes) block = fold<kBlockBytes>(block, load(Block(), next));
  hn::StoreU(block, Block(), words.data());
  // Starting from all ones keeps Arrow from inverting those bytes again.
  return arrow::internal::crc32(arrow::internal::crc32(UINT32_MAX, words.data(), kBlockBytes), next,
                                end - next);
}

}  // namespace
}  // namespace skipstone::parquet::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace skipstone::parquet {

HWY_EXPORT(folded_checksum);

uint32_t checksum_of(std::span<const uint8_t> bytes) {
  return HWY_DYNAMIC_DISPATCH(folded_checksum)(bytes.data(), bytes.size());
}

}  // namespace skipstone::parquet
#endif
