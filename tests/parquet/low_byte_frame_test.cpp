// The frames that we write ourselves, against libzstd.
#include "parquet/low_byte_frame.h"

#include <gtest/gtest.h>
#include <zstd.h>

#include <optional>
#include <random>

namespace skipstone::parquet {
namespace {

std::optional<std::string> by_us(const std::string& frame, size_t size) {
  std::string page(size, '?');
  const bool is_ours = expand_low_byte_frame({reinterpret_cast<const uint8_t*>(frame.data()), frame.size()},
                                             {reinterpret_cast<uint8_t*>(page.data()), size});
  return is_ours ? std::optional(page) : std::nullopt;
}

std::optional<std::string> by_zstd(const std::string& frame, size_t size) {
  std::string page(size, '?');
  return ZSTD_decompress(page.data(), size, frame.data(), frame.size()) == size ? std::optional(page)
                                                                                : std::nullopt;
}

template <typename Next>
std::string page_of(size_t level_bytes, size_t count, size_t width, Next next) {
  std::string page(level_bytes, 'L');
  for (size_t i = 0; i < count; ++i) {
    const uint64_t value = next();
    page.append(reinterpret_cast<const char*>(&value), width);
  }
  return page;
}

TEST(LowByteFrame, IsAZstandardFrameOfThePage) {
  std::mt19937_64 random(1);
  int made = 0;
  for (int round = 0; round < 400; ++round) {
    const size_t width = round % 3 == 0 ? 4 : 8;
    const size_t count = round % 20 == 0 ? 16'380 + (random() % 20'000) : random() % 600;
    const uint64_t spread = uint64_t{1} << (1 + (random() % (width == 4 ? 9 : 44)));
    const uint64_t step = random() % 3;
    uint64_t base = random() / spread * spread;
    const std::string page = page_of(round % 50 == 0 ? 140'000 : random() % 9, count, width, [&] {
      return random() % 300 == 0 ? random() : (base += step) + (random() % spread);
    });
    std::string frame;
    if (!make_low_byte_frame(page, count, width, frame)) continue;
    ++made;
    ASSERT_TRUE(by_zstd(frame, page.size()) == page) << round;
    ASSERT_TRUE(by_us(frame, page.size()) == page) << round;
  }
  EXPECT_GT(made, 200);
}

TEST(LowByteFrame, HoldsLittleButTheBytesThatVary) {
  constexpr size_t kCount = 8192;
  std::mt19937_64 random(1);
  const auto bytes_for_each = [&](auto next) -> std::optional<double> {
    std::string frame;
    if (!make_low_byte_frame(page_of(0, kCount, 8, next), kCount, 8, frame)) return std::nullopt;
    return static_cast<double>(frame.size()) / kCount;
  };
  uint64_t id = 1'000'000;
  EXPECT_NEAR(bytes_for_each([&] { return random() % 10'000'000; }).value(), 3, 0.01);
  EXPECT_NEAR(bytes_for_each([&] { return ++id; }).value(), 1, 0.1);
  EXPECT_EQ(bytes_for_each([&] { return ++id / 20; }), std::nullopt);
  EXPECT_EQ(bytes_for_each([&] { return random(); }), std::nullopt);
}

TEST(LowByteFrame, AChangedFrameIsLeftToZstdOrReadAsZstdWouldReadIt) {
  for (const size_t width : {4, 8}) {
    uint64_t id = 200;
    const std::string page = page_of(5, 220, width, [&] { return ++id; });
    std::string frame;
    ASSERT_TRUE(make_low_byte_frame(page, 220, width, frame));
    for (size_t bit = 0; bit < 8 * frame.size(); ++bit) {
      std::string changed = frame;
      changed[bit / 8] = static_cast<char>(changed[bit / 8] ^ (1 << (bit % 8)));
      const auto read = by_us(changed, page.size());
      ASSERT_TRUE(!read || read == by_zstd(changed, page.size())) << bit;
      ASSERT_EQ(by_us(frame.substr(0, bit / 8), page.size()), std::nullopt);
    }
  }
}

}  // namespace
}  // namespace skipstone::parquet
