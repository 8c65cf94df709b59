#include "base/value.h"

namespace skipstone {

std::weak_ordering Value::operator<=>(const Value& other) const {
  if (kind() == Kind::kReal && other.kind() == Kind::kReal) return compare_reals(as_real(), other.as_real());
  const std::partial_ordering order = storage_ <=> other.storage_;
  if (order < 0) return std::weak_ordering::less;
  return order > 0 ? std::weak_ordering::greater : std::weak_ordering::equivalent;
}

size_t Value::hash() const {
  switch (kind()) {
    case Kind::kNull:
      return 0;
    case Kind::kInteger:
      return std::hash<int64_t>()(as_integer());
    case Kind::kReal:
      return is_nan() ? 1 : std::hash<double>()(as_real());
    case Kind::kDecimal:
      return std::hash<int64_t>()(static_cast<int64_t>(as_decimal() ^ (as_decimal() >> 64)));
    case Kind::kBytes:
      return std::hash<std::string>()(as_bytes());
  }
  return 0;
}

}  // namespace skipstone
