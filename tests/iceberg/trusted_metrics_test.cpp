// Metrics that another order of values, or another name mapping, would make untrue.
#include <gmock/gmock.h>

#include <random>

#include "iceberg/manifests/remapped_fields.h"
#include "iceberg/metadata/name_mapping.h"
#include "iceberg/types/uuid_bounds.h"

namespace skipstone::iceberg {
namespace {

using ::testing::ElementsAre;
using ::testing::IsEmpty;

// Compares as Java compares the UUID.
std::string signed_key(std::string uuid) {
  for (const int half : {0, 8}) uuid[half] = static_cast<char>(uuid[half] ^ 0x80);
  return uuid;
}

TEST(UuidBounds, EncloseTheValuesInBothOrdersOrAreLeftOut) {
  std::mt19937 random(1);
  const auto half = [&] {
    constexpr std::string_view kEdges("\x00\x01\x7f\x80\xff", 5);
    return kEdges[random() % 5] + std::string(7, kEdges[random() % 5]);
  };
  int kept = 0;
  for (int round = 0; round < 5000; ++round) {
    const std::string shared = half();
    std::vector<std::string> values(1 + (random() % 4));
    for (std::string& value : values) value = (random() % 2 == 0 ? shared : half()) + half();
    std::optional<std::string> lower = std::ranges::min(values);
    std::optional<std::string> upper = std::ranges::max(values);
    if (!widen_for_signed_order(lower, upper)) {
      ASSERT_TRUE(!lower && !upper && values.size() > 1);
      continue;
    }
    ++kept;
    for (const std::string& value : values) {
      ASSERT_TRUE(lower <= value && value <= upper);
      ASSERT_TRUE(signed_key(*lower) <= signed_key(value) && signed_key(value) <= signed_key(*upper));
    }
  }
  EXPECT_GT(kept, 2500);
}

class Remapping : public ::testing::Test {
 protected:
  std::set<int> remapped(const std::string& recorded, const NameMapping& now) {
    table.properties[std::string(kNameMappingProperty)] = to_json(now);
    return remapped_fields(recorded, table);
  }

  const Type point{.id = TypeId::kStruct, .children = {{.id = 4, .name = "x"}}};
  TableMetadata table{.schemas = {{.fields = {{.id = 1, .name = "a"},
                                              {.id = 2, .name = "b"},
                                              {.id = 3, .name = "p", .type = point}}}}};
  NameMapping mapping = name_mapping_of(table.schemas[0]);
  const std::string original = to_json(mapping);
};

TEST_F(Remapping, FieldsThatLoseOrSwapNamesAreDistrusted) {
  for (const std::string& recorded : {original, std::string()}) {
    EXPECT_THAT(remapped(recorded, mapping), IsEmpty());
    EXPECT_THAT(remapped(recorded, {mapping[0], mapping[2]}), ElementsAre(2));
    EXPECT_THAT(remapped(recorded, {{1, {"b"}}, {2, {"a"}}, mapping[2]}), ElementsAre(1, 2));
    EXPECT_THAT(remapped(recorded, {mapping[0], mapping[1], {3, {"p"}}}), ElementsAre(4));
    EXPECT_THAT(remapped(recorded, {mapping[0], mapping[1], {3, {"q"}, mapping[2].fields}}),
                ElementsAre(3, 4));
  }
}

TEST_F(Remapping, NewNamesAndRenamedColumnsCostNoMetrics) {
  table.schemas.push_back(table.schemas[0]);
  table.schemas[1].fields[0].name = "renamed";
  mapping[1].names.emplace_back("B");
  EXPECT_THAT(remapped(original, mapping), IsEmpty());
  EXPECT_THAT(remapped("", mapping), IsEmpty());
  EXPECT_THAT(remapped(to_json(mapping), parse_name_mapping(original)), ElementsAre(2));
}

}  // namespace
}  // namespace skipstone::iceberg
