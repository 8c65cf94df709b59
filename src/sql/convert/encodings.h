// DuckDB's in-memory forms of 128-bit numbers and UUIDs, as Iceberg's.
#pragma once

#include <array>
#include <cstdint>
#include <cstring>
#include <duckdb/common/hugeint.hpp>

#include "base/value.h"

namespace skipstone::sql {

inline Int128 to_int128(duckdb::hugeint_t value) {
  return static_cast<Int128>(static_cast<unsigned __int128>(value.upper) << 64 | value.lower);
}

inline duckdb::hugeint_t to_hugeint(Int128 value) {
  return {static_cast<int64_t>(value >> 64), static_cast<uint64_t>(value)};
}

using UuidBytes = std::array<char, 16>;  // big-endian

// DuckDB flips the top bit, so that a signed comparison orders UUIDs as their bytes do.
constexpr uint64_t kUuidFlip = uint64_t{1} << 63;

inline UuidBytes uuid_bytes(duckdb::hugeint_t uuid) {
  const std::array<uint64_t, 2> halves = {__builtin_bswap64(static_cast<uint64_t>(uuid.upper) ^ kUuidFlip),
                                          __builtin_bswap64(uuid.lower)};
  UuidBytes bytes;
  std::memcpy(bytes.data(), halves.data(), bytes.size());
  return bytes;
}

inline duckdb::hugeint_t uuid_from_bytes(const void* bytes) {
  std::array<uint64_t, 2> halves;
  std::memcpy(halves.data(), bytes, sizeof(halves));
  return {static_cast<int64_t>(__builtin_bswap64(halves[0]) ^ kUuidFlip), __builtin_bswap64(halves[1])};
}

}  // namespace skipstone::sql
