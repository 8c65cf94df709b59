// A matcher for the errors that users see.
#pragma once

#include <gmock/gmock.h>

#include <string>

#include "skipstone/error.h"

namespace skipstone::testing {

// EXPECT_THAT([&] { ... }, fails_with(ErrorKind::kCorrupt, "part of the message"));
inline auto fails_with(ErrorKind kind, const std::string& words) {
  return ::testing::Throws<Error>(
      ::testing::AllOf(::testing::Property(&Error::kind, kind),
                       ::testing::Property(&Error::what, ::testing::HasSubstr(words))));
}

}  // namespace skipstone::testing
