// Matches the error that a call throws.
#pragma once

#include <gmock/gmock.h>

#include <string>

#include "tare/error.h"

namespace tare::internal {

/// For EXPECT_THAT on a lambda. The message must hold every one of `parts`.
template <typename... Parts>
auto fails_with(ErrorCode code, const Parts&... parts) {
  return testing::Throws<Error>(
      testing::AllOf(testing::Property(&Error::code, code),
                     testing::Property(&Error::what, testing::HasSubstr(std::string(parts)))...));
}

}  // namespace tare::internal
