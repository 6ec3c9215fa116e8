#include "ops/sequence/sequence.h"

#include <algorithm>

#include "core/graph/containers.h"
#include "core/op/device_queue.h"

namespace tare::internal {

/// It only grows, so that sequences can share its start. Its own room is the run's memory too.
class Sequence::List {
 public:
  List(int64_t capacity, const TensorFactory& memory)
      : room_(memory.make(DataType::uint8, {capacity, sizeof(Tensor)})) {}
  List(const List&) = delete;
  List& operator=(const List&) = delete;
  ~List() { std::destroy_n(elements<Tensor>(room_), size_); }

  const Tensor* data() const { return elements<Tensor>(room_); }
  bool can_add_at(int64_t position) const { return position == size_ && size_ < room_.shape()[0]; }
  void add(Tensor tensor) {
    std::construct_at(elements<Tensor>(room_) + size_++, std::move(tensor));
  }

 private:
  Tensor room_;
  int64_t size_ = 0;
};

/// A handle's deleter, which is how its owner is told from any other.
struct Sequence::Holder {
  std::shared_ptr<List> list;
  int64_t length;

  void operator()(void* /*nothing*/) const {}
};

Sequence::Sequence(DataType type, KernelHost& host, int64_t capacity) : type_(type), host_(&host) {
  if (capacity > 0) {
    move_to_new_list(capacity);
  }
}

// An empty sequence has one axis and needs no owner, so that it can be a constant.
Sequence::Sequence(const Tensor& handle, KernelHost& host) : Sequence(handle.type(), host) {
  TARE_CHECK(!is_nothing(handle), "expected a sequence, but the optional holds nothing");
  if (handle.shape().rank() > 1) {
    const auto* holder = std::get_deleter<Holder>(handle.owner());
    TARE_CHECK_SUPPORTED(holder != nullptr, "a sequence cannot be taken out of its run");
    list_ = holder->list;
    length_ = holder->length;
  }
}

Tensor Sequence::handle() const {
  return length_ == 0 ? placeholder(type_, {0})
                      : Tensor(type_, {0, 1}, nullptr, {nullptr, Holder{list_, length_}});
}

std::span<const Tensor> Sequence::tensors() const {
  return {list_ ? list_->data() : nullptr, static_cast<size_t>(length_)};
}

void Sequence::append(Tensor tensor) {
  if (!list_ || !list_->can_add_at(length_)) {
    move_to_new_list(std::max(length_ + 1, std::min(2 * length_, longest)));
  }
  list_->add(std::move(tensor));
  ++length_;
}

void Sequence::append(std::span<const Tensor> tensors) {
  for (const Tensor& tensor : tensors) {
    append(tensor);
  }
}

void Sequence::move_to_new_list(int64_t capacity) {
  TARE_CHECK_SUPPORTED(capacity <= longest, "a sequence may hold at most {} tensors", longest);
  const auto list = std::make_shared<List>(capacity, host_->memory());
  for (const Tensor& tensor : tensors()) {
    list->add(tensor);
  }
  list_ = list;
}

int64_t resolve_position(int64_t position, int64_t length, int64_t last) {
  TARE_CHECK(position >= -length && position <= last,
             "position {} is out of range for a sequence of length {}", position, length);
  return position < 0 ? position + length : position;
}

Tensor on_the_host(const Tensor& tensor, KernelHost& host) {
  return is_on_host(tensor) ? tensor : host.device()->download(tensor);
}

}  // namespace tare::internal
