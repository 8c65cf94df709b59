// The Zstandard frames that we expand ourselves. An input is the page's size in two bytes, and then its
// frame.
#include "parquet/low_byte_frame.h"

#include <zstd.h>

#include <cstring>

#include "target.h"

namespace skipstone::fuzz {

std::vector<std::string> seeds() {
  std::vector<std::string> inputs;
  for (const auto& [width, step] : {std::pair<size_t, uint64_t>{4, 1}, {8, 1}, {8, 1000}}) {
    constexpr size_t kCount = 300;
    std::string page = "levels";
    for (uint64_t value = 0; value < kCount * step; value += step)
      page.append(reinterpret_cast<const char*>(&value), width);
    std::string frame;
    expect(parquet::make_low_byte_frame(page, kCount, width, frame), "rising integers get a frame");
    inputs.push_back(std::string{static_cast<char>(page.size()), static_cast<char>(page.size() >> 8)} +
                     frame);
  }
  return inputs;
}

void run(std::string_view input) {
  uint16_t size = 0;
  if (input.size() < sizeof(size)) return;
  std::memcpy(&size, input.data(), sizeof(size));
  const std::vector<uint8_t> frame(input.begin() + sizeof(size), input.end());
  std::vector<uint8_t> ours(size);
  if (size == 0 || !parquet::expand_low_byte_frame(frame, ours)) return;
  std::vector<uint8_t> theirs(size);
  expect(ZSTD_decompress(theirs.data(), size, frame.data(), frame.size()) == size && ours == theirs,
         "a frame expands as libzstd expands it");
}

}  // namespace skipstone::fuzz
