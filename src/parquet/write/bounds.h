// Shortening the bounds of long strings and binaries, so that they still enclose the values.
//
// Text is cut between characters and `length` counts them; otherwise it counts bytes.
#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <string_view>

namespace skipstone::parquet {

std::string shorten_lower_bound(std::string_view value, size_t length, bool is_text);
// Nothing when no short enough value is above it.
std::optional<std::string> shorten_upper_bound(std::string_view value, size_t length, bool is_text);

}  // namespace skipstone::parquet
