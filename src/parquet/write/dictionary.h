// A column chunk's values as codes into a sorted dictionary. Codes have the order of their values, so bounds
// can be found on the codes alone.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <vector>

namespace skipstone::parquet {

template <typename T>
struct ChunkDictionary {
  std::vector<T> entries;  // ascending
  std::vector<uint32_t> codes;
};

// Nothing when there are more than `max_entries` distinct values, or when the first few thousand hardly
// repeat. T is int32_t, int64_t or std::string_view, all into one buffer; `values` is not empty.
template <typename T>
std::optional<ChunkDictionary<T>> build_dictionary(std::span<const T> values, size_t max_entries);

}  // namespace skipstone::parquet
