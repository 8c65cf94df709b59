// COUNT, MIN and MAX of a file or a row group from its statistics, where those are certain to be exact.
//
// A block is answered by two rows that stand in for all of its own: they have the same least and greatest
// values, and their counts add up to the block's. The caller sees to it that every row passes the filter.
#pragma once

#include <array>

#include "scan/files/open_file.h"

namespace skipstone::scan {

// What an aggregation needs of one column of the scan.
struct Need {
  enum class Kind {
    kNothing,
    kRowCount,
    kValueCount,  // of the field's values that are not NULL
    kExtremes,    // its least and greatest
    kOnlyValue,   // it is a grouping key, so the block must hold one value of it
  };

  Kind kind = Kind::kNothing;
  const iceberg::Field* field = nullptr;
};

using StandIns = std::vector<std::array<Value, 2>>;  // for each need

// A manifest's bounds may be wider than the values, so they count only where they meet.
std::optional<StandIns> answer_from_manifest(const table::FileTask& task, std::span<const Need> needs);
// A footer's are exact for numbers and times, but leave NaN out and lose the sign of a zero.
std::optional<StandIns> answer_from_footer(const OpenFile& file, int row_group, std::span<const Need> needs);

}  // namespace skipstone::scan
