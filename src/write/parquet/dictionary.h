// A column chunk's values as codes into a sorted dictionary, and the run-length form in which codes and
// levels are stored. Codes have the order of their values, so bounds can be found on the codes alone.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <vector>

namespace skipstone::write {

template <typename T>
struct Dictionary {
  std::vector<T> entries;  // ascending
  std::vector<uint32_t> codes;
};

// Nothing when there are more than `max_entries` distinct values, or when the first few thousand hardly
// repeat. T is int32_t, int64_t or std::string_view; `values` is not empty.
template <typename T>
std::optional<Dictionary<T>> build_dictionary(std::span<const T> values, size_t max_entries);

// Appends Parquet's hybrid of runs and bit-packing. `bit_width` is from 1 to 32.
void append_hybrid(std::span<const uint32_t> values, int bit_width, std::string& out);
// The same for `count` copies of one value.
void append_run(uint32_t value, size_t count, int bit_width, std::string& out);

}  // namespace skipstone::write
