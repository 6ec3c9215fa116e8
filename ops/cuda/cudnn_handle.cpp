#include "ops/cuda/cudnn_handle.h"

#include <atomic>
#include <tuple>

#include "core/base/check.h"
#include "core/base/log.h"

namespace tare::internal::cuda {
namespace {

/// Data can decide shapes, so there is no end of forms.
constexpr size_t most_cudnn_plans = 256;

}  // namespace

CudnnHandle::CudnnHandle(const CudnnLibrary& library, int device)
    : library_(library), device_(device) {
  library_.check(library_.create(&handle_), "cudnnCreate");
}

CudnnHandle::~CudnnHandle() {
  release_on(device_, [&] {
    plans_.reset();
    library_.destroy(handle_);
  });
  std::ignore = plans_.release();  // If CUDA has shut down, they must not be touched either.
}

bool CudnnHandle::try_convolve(const CudnnConvolution& convolution,
                               const std::array<const void*, 4>& addresses, void* workspace,
                               CudaStream& stream) {
  const CudnnLibrary* library = CudnnLibrary::find();
  if (library == nullptr) {
    static std::atomic<bool> has_said = false;
    if (!has_said.exchange(true)) {
      log_line(
          fmt::format("found no cuDNN {}.{} or later for this CUDA, so tare's own convolutions run",
                      CUDNN_MAJOR, CUDNN_MINOR));
    }
    return false;
  }
  std::shared_ptr<CudnnHandle>& own = stream.cudnn;
  if (!own || !own->plans_->contains(convolution)) {
    TARE_CHECK_AS(device, !is_caught_in_a_capture(stream.native()),
                  "cuDNN cannot make a plan during a capture");
    own = own ? own : std::make_shared<CudnnHandle>(*library, stream.device());
    if (own->plans_->size() == most_cudnn_plans) {
      own->plans_->clear();
    }
    own->plans_->emplace(convolution, plan_convolution(convolution, {*library, own->handle_}));
  }
  const std::optional<CudnnDescriptor>& plan = own->plans_->at(convolution);
  if (!plan) {
    return false;
  }
  constexpr std::array<int64_t, 4> ids{CudnnConvolution::input_id, CudnnConvolution::weights_id,
                                       CudnnConvolution::output_id, CudnnConvolution::bias_id};
  const size_t count = convolution.has_bias ? 4 : 3;
  const CudnnDescriptor places =
      CudnnDescriptor(*library, CUDNN_BACKEND_VARIANT_PACK_DESCRIPTOR)
          .set(CUDNN_ATTR_VARIANT_PACK_UNIQUE_IDS, std::span(ids).first(count))
          .set_all(CUDNN_ATTR_VARIANT_PACK_DATA_POINTERS, CUDNN_TYPE_VOID_PTR,
                   std::span(addresses).first(count))
          .set(CUDNN_ATTR_VARIANT_PACK_WORKSPACE, CUDNN_TYPE_VOID_PTR, workspace)
          .finalize();
  library->check(library->set_stream(own->handle_, stream.native()), "cudnnSetStream");
  library->check(library->execute(own->handle_, plan->get(), places.get()), "cudnnBackendExecute");
  stream.counts.add_launch();
  return true;
}

}  // namespace tare::internal::cuda
