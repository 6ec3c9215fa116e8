// Gives tare its GPU memory from cudaMallocAsync, and counts what each purpose takes.
//
//   build/bin/async_allocator models/shapes
#include <cuda_runtime_api.h>
#include <tare/allocator.h>
#include <tare/session.h>

#include <algorithm>
#include <atomic>
#include <iostream>

namespace {

class StreamOrdered final : public tare::Allocator {
 public:
  void* allocate(const tare::AllocationRequest& request) override {
    void* block = nullptr;
    if (cudaMallocAsync(&block, request.bytes, static_cast<cudaStream_t>(request.stream)) !=
        cudaSuccess) {
      cudaGetLastError();  // Or the next launch would be blamed.
      return nullptr;
    }
    (request.purpose == tare::Purpose::weights ? weights : others) += 1;
    return block;
  }

  void deallocate(void* pointer, const tare::AllocationRequest& request) noexcept override {
    cudaFreeAsync(pointer, static_cast<cudaStream_t>(request.stream));
  }

  tare::AllocatorTraits traits() const override { return {.stream_ordered = true}; }

  std::atomic<int> weights = 0;
  std::atomic<int> others = 0;
};

void run(const char* model) {
  const auto allocator = std::make_shared<StreamOrdered>();
  const tare::Registration registration = tare::register_allocator({
      .name = "async",
      .kind = tare::MemoryKind::device,
      .create = [&](const tare::AllocatorQuery&) -> std::shared_ptr<tare::Allocator> {
        return allocator;
      },
  });

  const tare::Session session(model, {.device = tare::Device::parse("cuda")});
  tare::Tensor picture(tare::DataType::float32, {3, 128, 128});
  std::ranges::fill(picture.values<float>(), 0.5F);
  session.run({{session.inputs().at(0).name, picture}});
  std::cout << allocator->weights << " blocks of weights, and " << allocator->others
            << " of activations, scratch and outputs\n";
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
