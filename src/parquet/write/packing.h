// Parquet's two bit-packed encodings: the hybrid of runs and packing, for dictionary codes and levels, and
// DELTA_BINARY_PACKED. parquet-cpp's encoders take several times as long, since they go value by value.
#pragma once

#include <cstdint>
#include <span>
#include <string>

namespace skipstone::parquet {

// `bit_width` is from 1 to 32.
void append_hybrid(std::span<const uint32_t> values, int bit_width, std::string& out);
// The same for `count` copies of one value.
void append_run(uint32_t value, size_t count, int bit_width, std::string& out);

// T is int32_t or int64_t.
template <typename T>
void append_deltas(std::span<const T> values, std::string& out);

}  // namespace skipstone::parquet
