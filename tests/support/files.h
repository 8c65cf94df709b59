// Folders that tests write in, and the outside data that they read.
#pragma once

#include <gtest/gtest.h>

#include <cstdlib>
#include <filesystem>
#include <string>

#include "base/text.h"

namespace skipstone::testing {

// A new empty folder, removed on destruction.
class TempDir {
 public:
  TempDir() : path_(std::filesystem::temp_directory_path() / ("skipstone-test-" + random_uuid())) {
    std::filesystem::create_directories(path_);
  }
  TempDir(const TempDir&) = delete;
  TempDir& operator=(const TempDir&) = delete;
  ~TempDir() {
    std::error_code ignored;
    std::filesystem::remove_all(path_, ignored);
  }

  std::string path() const { return path_.string(); }
  std::string operator/(const std::string& name) const { return (path_ / name).string(); }

 private:
  std::filesystem::path path_;
};

inline std::filesystem::path test_data() {
  const char* folder = std::getenv("SKIPSTONE_TEST_DATA");
  return std::filesystem::absolute(folder != nullptr ? folder : "../shared/data").lexically_normal();
}

inline bool in_ci() {
  const char* value = std::getenv("CI");
  return value != nullptr && std::string(value) == "true";
}

}  // namespace skipstone::testing

#define SKIPSTONE_NEEDS_TEST_DATA()                                                                    \
  if (!std::filesystem::exists(::skipstone::testing::test_data())) {                                   \
    ASSERT_FALSE(::skipstone::testing::in_ci()) << ::skipstone::testing::test_data() << " is missing"; \
    GTEST_SKIP() << ::skipstone::testing::test_data() << " is missing: set SKIPSTONE_TEST_DATA";       \
  }
