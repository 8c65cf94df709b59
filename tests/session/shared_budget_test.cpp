#include "io/storage.h"
#include "session/connection.h"
#include "support/files.h"

namespace skipstone::testing {
namespace {

TEST(SharedBudget, TheCacheGivesWayBeforeDuckDbRunsOutOfMemory) {
  const TempDir dir;
  const auto storage = io::make_storage();
  session::Connection connection(std::make_shared<session::Database>(
      Options{.warehouse = dir / "warehouse", .memory_limit = 32 << 20, .temp_dir = dir.path()}, storage));
  for (int round = 0; round < 2; ++round) {
    storage->cache()->insert("object", std::make_shared<const int>(1), 3 << 20);
    connection.run("SELECT len(list(i)) FROM range(1000) r(i)");
    EXPECT_NE(storage->cache()->find<int>("object"), nullptr);
    EXPECT_THROW(connection.run("SELECT len(list(i)) FROM range(10000000) r(i)"), Error);
    EXPECT_EQ(storage->cache()->find<int>("object"), nullptr);
  }
}

}  // namespace
}  // namespace skipstone::testing
