#include "base/text.h"

#include <arrow/util/string.h>

#include <array>
#include <charconv>
#include <cmath>
#include <random>

#include "base/error.h"

namespace skipstone {
namespace {

constexpr std::string_view kUnitLetters = "KMGT";

std::string quote(std::string_view text, char mark) {
  std::string quoted(1, mark);
  for (const char letter : text) quoted.append(letter == mark ? 2 : 1, letter);
  return quoted + mark;
}

}  // namespace

std::string to_lower(std::string_view text) { return arrow::internal::AsciiToLower(text); }

bool equals_ignoring_case(std::string_view left, std::string_view right) {
  return arrow::internal::AsciiEqualsCaseInsensitive(left, right);
}

void replace_all(std::string& text, std::string_view from, std::string_view to) {
  for (size_t at = text.find(from); at != std::string::npos; at = text.find(from, at + to.size()))
    text.replace(at, from.size(), to);
}

int64_t parse_byte_size(std::string_view text) {
  const std::string trimmed = arrow::internal::TrimString(std::string(text));
  double number = 0;
  const auto [end, error] = std::from_chars(trimmed.data(), trimmed.data() + trimmed.size(), number);
  std::string unit = arrow::internal::AsciiToUpper(arrow::internal::TrimString(end));
  if (const size_t power = unit.empty() ? std::string::npos : kUnitLetters.find(unit[0]);
      power != std::string::npos) {
    number = std::ldexp(number, 10 * static_cast<int>(power + 1));
    unit.erase(0, unit.substr(1) == "IB" ? 2 : 1);
  }
  if (error != std::errc() || (!unit.empty() && unit != "B") || !(number >= 0 && number < 0x1p62)) {
    fail(ErrorKind::kInvalidInput, "'{}' is not a size: write it like 512MB or 2GB", text);
  }
  return static_cast<int64_t>(number);
}

std::string format_byte_size(int64_t bytes) {
  if (bytes < 1024) return fmt::format("{} B", bytes);
  double number = static_cast<double>(bytes) / 1024;
  size_t power = 0;
  for (; number >= 1024 && power + 1 < kUnitLetters.size(); ++power) number /= 1024;
  return fmt::format("{:.1f} {}B", number, kUnitLetters[power]);
}

std::string quote_identifier(std::string_view name) { return quote(name, '"'); }
std::string quote_string(std::string_view text) { return quote(text, '\''); }

std::string random_uuid() {
  // The device each time, not a seeded generator: a forked process must not repeat its parent's names.
  thread_local std::random_device device;
  const std::array<uint32_t, 4> bits = {device(), device(), device(), device()};
  return fmt::format("{:08x}-{:04x}-4{:03x}-{:04x}-{:04x}{:08x}", bits[0], bits[1] >> 16, bits[1] & 0xfffU,
                     (bits[2] >> 18) | 0x8000U, bits[2] & 0xffffU, bits[3]);
}

}  // namespace skipstone
