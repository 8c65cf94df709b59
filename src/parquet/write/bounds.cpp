#include "parquet/write/bounds.h"

#include <arrow/util/utf8.h>

namespace skipstone::parquet {
namespace {

bool continues_character(char byte) { return (static_cast<uint8_t>(byte) & 0xC0) == 0x80; }

// Replaces the last character by the next one of the same length. If there is none, drops it.
bool raise_last_character(std::string& text) {
  size_t start = text.size() - 1;
  while (start > 0 && continues_character(text[start])) --start;
  for (size_t at = text.size(); at-- > start;) {
    const auto byte = static_cast<uint8_t>(text[at]);
    if (at > start && byte == 0xBF) {
      text[at] = static_cast<char>(0x80);  // carry
      continue;
    }
    text[at] = static_cast<char>(byte + 1);
    if (byte != 0xFF && arrow::util::ValidateUTF8(std::string_view(text).substr(start))) return true;
    break;
  }
  text.resize(start);
  return false;
}

bool raise_last_byte(std::string& bytes) {
  if (static_cast<uint8_t>(bytes.back()) != 0xFF) {
    bytes.back() = static_cast<char>(static_cast<uint8_t>(bytes.back()) + 1);
    return true;
  }
  bytes.pop_back();
  return false;
}

}  // namespace

std::string shorten_lower_bound(std::string_view value, size_t length, bool is_text) {
  if (!is_text || value.size() <= length) return std::string(value.substr(0, length));
  size_t end = 0;
  for (size_t characters = 0; end < value.size(); ++end) {
    if (!continues_character(value[end]) && characters++ == length) break;
  }
  return std::string(value.substr(0, end));
}

std::optional<std::string> shorten_upper_bound(std::string_view value, size_t length, bool is_text) {
  std::string bound = shorten_lower_bound(value, length, is_text);
  if (bound.size() == value.size()) return bound;
  arrow::util::InitializeUTF8();
  while (!bound.empty()) {
    if (is_text ? raise_last_character(bound) : raise_last_byte(bound)) return bound;
  }
  return std::nullopt;
}

}  // namespace skipstone::parquet
