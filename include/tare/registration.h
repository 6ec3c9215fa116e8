// The handle that keeps an entry in a registry.
#pragma once

#include <memory>
#include <utility>

namespace tare {

/// Removes its entry when it is destroyed or reset.
class Registration {
 public:
  Registration() = default;
  /// `entry` removes the entry when it is released.
  explicit Registration(std::shared_ptr<void> entry) : entry_(std::move(entry)) {}
  Registration(Registration&&) = default;
  Registration& operator=(Registration&&) = default;

  void reset() { entry_.reset(); }

 private:
  std::shared_ptr<void> entry_;
};

}  // namespace tare
