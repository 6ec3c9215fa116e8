#include "core/op/delegate.h"

#include <list>

namespace tare::internal {

std::shared_ptr<void> Delegate::charge(uint64_t bytes, Purpose purpose) const {
  struct Charges {
    std::vector<std::shared_ptr<Account>> accounts;
    std::list<Account::Charge> charges;
  };
  const auto held = std::make_shared<Charges>();
  held->accounts = accounts_;
  for (const std::shared_ptr<Account>& account : accounts_) {
    held->charges.emplace_back(*account, bytes, purpose);
  }
  return held;
}

std::unique_ptr<Stream> DelegateBackend::create_stream(int /*index*/) const {
  fail(ErrorCode::internal, "a delegate has no streams");
}

std::shared_ptr<Delegate> open_delegate(Device device) {
  if (!is_delegate(device)) {
    return nullptr;
  }
  return dynamic_cast<const DelegateBackend&>(*backend_for(device)).create_delegate(device.index);
}

}  // namespace tare::internal
