// The suite that every allocator and adaptor passes. A test file instantiates it with its own.
#pragma once

#include <gtest/gtest.h>

#include <functional>
#include <memory>

#include "tare/allocator.h"

namespace tare::internal {

struct Subject {
  std::string name;
  /// Null if this machine cannot have it.
  std::function<std::shared_ptr<Allocator>()> create;
  /// False for device memory.
  bool is_touchable = true;
};

inline void PrintTo(const Subject& subject, std::ostream* text) { *text << subject.name; }

class AllocatorContract : public testing::TestWithParam<Subject> {
 protected:
  void SetUp() override;

  std::shared_ptr<Allocator> allocator;
};

}  // namespace tare::internal
