// Runs a model wholly inside a buffer that the program owns.
//
//   build/bin/arena_allocator models/shapes
#include <tare/allocator.h>
#include <tare/session.h>

#include <algorithm>
#include <iostream>
#include <memory>
#include <mutex>
#include <vector>

namespace {

/// Hands out the buffer from front to back. tare's pool, above it, does the reusing.
class Arena final : public tare::Allocator {
 public:
  explicit Arena(std::span<std::byte> buffer)
      : next_(buffer.data()), left_(buffer.size()), capacity_(buffer.size()) {}

  void* allocate(const tare::AllocationRequest& request) override {
    const std::scoped_lock lock(mutex_);
    void* block = std::align(request.alignment, request.bytes, next_, left_);
    if (block != nullptr) {
      next_ = static_cast<std::byte*>(block) + request.bytes;
      left_ -= request.bytes;
    }
    return block;
  }

  void deallocate(void* /*pointer*/, const tare::AllocationRequest& /*request*/) noexcept override {
  }

  tare::AllocatorTraits traits() const override { return {.capacity_bytes = capacity_}; }

 private:
  std::mutex mutex_;
  void* next_;
  size_t left_;
  size_t capacity_;
};

void run(const char* model) {
  std::vector<std::byte> buffer(size_t{32} << 20U);
  const tare::Registration registration = tare::register_allocator({
      .name = "arena",
      .create =
          [arena = std::make_shared<Arena>(buffer)](const tare::AllocatorQuery&) { return arena; },
  });

  const tare::Session session(model);
  tare::Tensor picture(tare::DataType::float32, {3, 128, 128});
  std::ranges::fill(picture.values<float>(), 0);
  for (int64_t row = 30; row < 90; ++row) {
    std::ranges::fill(picture.values<float>().subspan(row * 128 + 30, 60), 1);  // A red square.
  }
  std::cout << "allocator: " << session.host_allocator() << '\n';
  for (const auto& [name, tensor] : session.run({{session.inputs().at(0).name, picture}})) {
    const bool inside = tensor.data() >= buffer.data() && tensor.data() <= &buffer.back();
    std::cout << name << ' ' << tensor.shape().to_string()
              << (inside ? " is in the buffer\n" : " is elsewhere\n");
  }
}

}  // namespace

int main(int count, char** words) {
  try {
    run(count > 1 ? words[1] : "models/shapes");
  } catch (const std::exception& error) {
    std::cerr << "error: " << error.what() << '\n';
    return 2;
  }
  return 0;
}
