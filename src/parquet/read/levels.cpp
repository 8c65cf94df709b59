#include "parquet/read/levels.h"

#include <parquet/schema.h>

#include <algorithm>
#include <array>

#include "base/error.h"

namespace skipstone::parquet {

void check_levels(const Levels& levels, const ::parquet::ColumnDescriptor& column) {
  if (levels.definition.empty()) return;
  // By repetition level: the least definition level at which that list has an element. Pages refuse deeper
  // nesting.
  std::array<int16_t, UINT8_MAX + 1> with_element{};
  int16_t repetition = column.max_repetition_level();
  int16_t definition = column.max_definition_level();
  std::fill(with_element.begin() + repetition + 1, with_element.end(), INT16_MAX);
  for (const auto* node = column.schema_node().get(); repetition > 0; node = node->parent()) {
    if (node->is_repeated()) with_element[repetition--] = definition;
    if (!node->is_required()) --definition;
  }

  bool is_possible = std::ranges::max(levels.definition) <= column.max_definition_level();
  for (size_t i = 1; column.max_repetition_level() > 0 && i < levels.definition.size(); ++i)
    is_possible &=
        std::min(levels.definition[i - 1], levels.definition[i]) >= with_element[levels.repetition[i]];
  if (!is_possible)
    fail(ErrorKind::kCorrupt, "the levels of column {} are damaged", column.path()->ToDotString());
}

}  // namespace skipstone::parquet
