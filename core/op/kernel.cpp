#include "core/op/kernel.h"

namespace tare::internal {

namespace {

class ThreadsOnly final : public KernelHost {
 public:
  explicit ThreadsOnly(ThreadPool& threads) : threads_(threads) {}

  ThreadPool& threads() override { return threads_; }
  const TensorFactory& memory() override { fail(ErrorCode::internal, "binding takes no memory"); }
  std::vector<Tensor> run_body(size_t /*body*/, std::vector<Tensor> /*inputs*/) override {
    fail(ErrorCode::internal, "binding runs no nested graph");
  }

 private:
  ThreadPool& threads_;
};

}  // namespace

BoundKernel Kernel::bind(const KernelShapes& shapes) const {
  ThreadsOnly host(shapes.threads());
  return {[this](KernelContext& context) { run(context); },
          scratch_bytes({host, shapes.inputs(), shapes.outputs(), {}})};
}

void* KernelContext::take_scratch(uint64_t bytes) {
  TARE_CHECK_AS(internal, bytes <= scratch_.size(),
                "the kernel takes more scratch than it asked for");
  void* part = scratch_.data();
  scratch_ = scratch_.subspan(bytes);
  return part;
}

}  // namespace tare::internal
