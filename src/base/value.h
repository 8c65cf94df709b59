// A scalar, and the one ordering that every layer uses for it.
//
// A value holds only its representation; the column's type gives it meaning:
//   Integer  boolean (0, 1), int, long, date (days), time and timestamps (micro- or nanoseconds)
//   Real     float (widened), double
//   Decimal  the unscaled number
//   Bytes    string (UTF-8), binary, fixed, uuid (16 bytes, big-endian)
//
// The ordering is SQL's as DuckDB has it: -0.0 equals 0.0, NaN equals NaN and is above every number, and
// bytes compare unsigned. NULL equals NULL and is below everything. Only values of one kind are compared.
#pragma once

#include <cmath>
#include <compare>
#include <cstdint>
#include <string>
#include <variant>

namespace skipstone {

using Int128 = __int128;

inline std::weak_ordering compare_reals(double left, double right) {
  if (left < right) return std::weak_ordering::less;
  if (left > right) return std::weak_ordering::greater;
  return std::isnan(left) <=> std::isnan(right);
}

class Value {
 public:
  enum class Kind { kNull, kInteger, kReal, kDecimal, kBytes };

  Value() = default;
  static Value integer(int64_t value) { return Value(Storage(std::in_place_type<int64_t>, value)); }
  static Value real(double value) { return Value(Storage(std::in_place_type<double>, value)); }
  static Value decimal(Int128 unscaled) { return Value(Storage(std::in_place_type<Int128>, unscaled)); }
  static Value bytes(std::string value) { return Value(Storage(std::move(value))); }

  Kind kind() const { return static_cast<Kind>(storage_.index()); }
  bool is_null() const { return kind() == Kind::kNull; }
  bool is_nan() const { return kind() == Kind::kReal && std::isnan(as_real()); }

  int64_t as_integer() const { return std::get<int64_t>(storage_); }
  double as_real() const { return std::get<double>(storage_); }
  Int128 as_decimal() const { return std::get<Int128>(storage_); }
  const std::string& as_bytes() const { return std::get<std::string>(storage_); }

  std::weak_ordering operator<=>(const Value& other) const;
  bool operator==(const Value& other) const { return (*this <=> other) == 0; }
  size_t hash() const;  // equal values hash alike

 private:
  using Storage = std::variant<std::monostate, int64_t, double, Int128, std::string>;
  explicit Value(Storage storage) : storage_(std::move(storage)) {}

  Storage storage_;
};

}  // namespace skipstone

template <>
struct std::hash<skipstone::Value> {
  size_t operator()(const skipstone::Value& value) const { return value.hash(); }
};
