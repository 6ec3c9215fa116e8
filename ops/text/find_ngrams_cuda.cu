// The search behind TfIdfVectorizer on CUDA.
#include "ops/cuda/on_cuda.h"
#include "ops/text/find_ngrams.h"

namespace tare::internal::cuda {
namespace {

TARE_CUDA_KERNEL(tare.FindNgrams, FindNgramsKernel<OnCuda>);

}  // namespace
}  // namespace tare::internal::cuda
