// The stored form of a filter, constants and all, as the workload log has it. Whoever stores it has a
// version.
//
//   filter    true | false | {"and": [filter...]} | {"or": [filter...]}
//             | {"field": id, "in": [value or interval...], "null": true}     "null" is optional
//   interval  [low, high] or [low, high, "[)"], with the usual brackets; an unbounded end is null
//   value     an integer | "r<real>" | "d<unscaled decimal>" | "s<printable ASCII>" | "x<hexadecimal bytes>"
#pragma once

#include <nlohmann/json.hpp>

#include "prune/predicate.h"

namespace skipstone::workload {

// An opaque leaf is stored as true.
nlohmann::json to_json(const prune::Predicate& filter);
// Throws a std::exception unless `json` has the form above. Its nesting must already be bounded.
prune::Predicate filter_from_json(const nlohmann::json& json);

}  // namespace skipstone::workload
