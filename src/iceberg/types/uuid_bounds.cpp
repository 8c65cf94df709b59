#include "iceberg/types/uuid_bounds.h"

#include <arrow/util/endian.h>

#include <cstdint>
#include <cstring>

namespace skipstone::iceberg {
namespace {

struct Halves {
  int64_t high;
  int64_t low;
};

Halves halves_of(const std::string& uuid) {
  Halves stored{};
  std::memcpy(&stored, uuid.data(), sizeof(stored));
  return {arrow::bit_util::FromBigEndian(stored.high), arrow::bit_util::FromBigEndian(stored.low)};
}

std::string bytes_of(Halves uuid) {
  const Halves stored{arrow::bit_util::ToBigEndian(uuid.high), arrow::bit_util::ToBigEndian(uuid.low)};
  return {reinterpret_cast<const char*>(&stored), sizeof(stored)};
}

// The two orders agree on halves of one sign. Where the low halves may be of both, a bound moves to the next
// high half, so that they no longer decide.
bool widen(Halves& lower, Halves& upper) {
  if ((lower.high < 0) != (upper.high < 0)) return false;
  if (lower.high == upper.high && (lower.low < 0) == (upper.low < 0)) return true;
  if (lower.low >= 0) {
    if (lower.high == 0 || lower.high == INT64_MIN) return false;
    lower = {lower.high - 1, -1};
  }
  if (upper.low < 0) {
    if (upper.high == -1 || upper.high == INT64_MAX) return false;
    upper = {upper.high + 1, 0};
  }
  return true;
}

}  // namespace

bool widen_for_signed_order(std::optional<std::string>& lower, std::optional<std::string>& upper) {
  if (!lower && !upper) return true;
  if (lower && upper && lower->size() == sizeof(Halves) && upper->size() == sizeof(Halves)) {
    Halves least = halves_of(*lower);
    Halves greatest = halves_of(*upper);
    if (widen(least, greatest)) {
      lower = bytes_of(least);
      upper = bytes_of(greatest);
      return true;
    }
  }
  lower = upper = std::nullopt;
  return false;
}

}  // namespace skipstone::iceberg
