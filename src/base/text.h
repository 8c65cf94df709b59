// Small conversions between text and numbers that several layers need.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace skipstone {

std::string to_lower(std::string_view text);  // ASCII letters only, as SQL compares names
bool equals_ignoring_case(std::string_view left, std::string_view right);
void replace_all(std::string& text, std::string_view from, std::string_view to);  // `from` is not empty

// "256MB", "1.5 GiB" or "4096". KB, MB, GB and TB are powers of 1024, as in Spark and Iceberg.
int64_t parse_byte_size(std::string_view text);
std::string format_byte_size(int64_t bytes);  // "12.3 MB"

std::string quote_identifier(std::string_view name);  // "a ""b"""
std::string quote_string(std::string_view text);      // 'it''s'

std::string random_uuid();  // version 4, in its usual spelling

}  // namespace skipstone
