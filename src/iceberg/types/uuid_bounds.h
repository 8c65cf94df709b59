// Bounds of UUIDs that every reader can trust.
//
// The specification orders UUIDs as unsigned bytes, but Iceberg's Java library compares their two halves as
// signed numbers. It skips rows that are there if it is given bounds that hold only in the first order.
#pragma once

#include <optional>
#include <string>

namespace skipstone::iceberg {

// Takes bounds that hold in the specification's order, and widens them until they hold in both. Where none
// can, as for values on both sides of 80000000-..., it removes the two and returns false.
bool widen_for_signed_order(std::optional<std::string>& lower, std::optional<std::string>& upper);

}  // namespace skipstone::iceberg
