// Z-order and Hilbert curves through the ranks of several columns.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "layout/keys/scale.h"
#include "layout/layout.h"

namespace skipstone::layout {

// For each code up to `last_code`, the middle of the share of `sample` that has it, in 65,536ths. On these
// coordinates every column counts alike, however many values it has and however they are skewed.
std::vector<uint16_t> quantiles_of_codes(const Codes& sample, Code last_code);
std::vector<uint16_t> coordinates_of(const Codes& codes, const std::vector<uint16_t>& quantiles);

// How far along the curve each row lies. `axes` are 1 to kMaxCurveColumns columns of coordinates, of which
// the first 64 / axes.size() bits count.
std::vector<uint64_t> curve_positions(Method method, std::span<const std::vector<uint16_t>> axes);

}  // namespace skipstone::layout
