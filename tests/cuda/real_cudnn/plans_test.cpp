// The real cuDNN plans our convolutions for an H100 that is only described, which needs no GPU.
#include <gtest/gtest.h>

#include <string_view>

#include "ops/cuda/cudnn_plan.h"

namespace tare::internal::cuda {
namespace {

// cuDNN wants every one of these keys.
constexpr std::string_view h100 = R"({
  "deviceName": "NVIDIA H100 80GB HBM3", "deviceVer": 900, "driverVer": 13000,
  "cudaDeviceId": 0, "pciDeviceId": 0, "isTccDriver": 0, "supportCoopLaunch": 1,
  "totalGlobalMem": 85000000000, "l2CacheSize": 52428800,
  "smClockRateKHz": 1980000, "memClockRateKHz": 2619000,
  "multiProcessorCount": 132, "maxCtasPerSM": 32, "maxThreadsPerSM": 2048,
  "maxRegistersPerSM": 65536, "regsPerBlock": 65536, "warpSize": 32, "maxThreadsPerBlock": 1024,
  "maxBlockSize": [1024, 1024, 64], "maxGridSize": [2147483647, 65535, 65535],
  "maxSharedMemoryPerBlock": 49152, "maxSharedMemoryPerBlockOptin": 232448,
  "reservedSharedMemoryPerBlock": 1024})";

std::optional<CudnnDescriptor> plan_for_an_h100(const CudnnConvolution& convolution) {
  const CudnnLibrary& library = *CudnnLibrary::find();
  const CudnnDescriptor device =
      CudnnDescriptor(library, CUDNN_BACKEND_DEVICEPROP_DESCRIPTOR)
          .set_all<char>(CUDNN_ATTR_DEVICEPROP_JSON_REPRESENTATION, CUDNN_TYPE_CHAR, h100)
          .finalize();
  return plan_convolution(convolution, {library, nullptr, &device});
}

CudnnConvolution three_by_three() {
  return {.input = {1, 64, 56, 56},
          .weights = {64, 64, 3, 3},
          .output = {1, 64, 56, 56},
          .pads_before = {1, 1},
          .pads_after = {1, 1},
          .workspace_bytes = 16 << 20};
}

std::vector<CudnnConvolution> common_forms() {
  std::vector forms(6, three_by_three());
  forms[1].weights = {64, 16, 3, 3};
  forms[2].weights = {64, 1, 3, 3};
  forms[3].pads_before = forms[3].pads_after = forms[3].dilations = {2, 2};
  forms[4].strides = {2, 2};
  forms[4].pads_before = {0, 0};
  forms[4].output = {1, 64, 28, 28};
  forms[5] = {{2, 3, 224, 224}, {64, 3, 7, 7}, {2, 64, 112, 112}, {2, 2}, {1, 1}, {3, 3}, {3, 3}};
  forms[5].workspace_bytes = 16 << 20;
  return forms;
}

class RealCudnn : public testing::Test {
 protected:
  void SetUp() override { ASSERT_NE(CudnnLibrary::find(), nullptr); }
};

TEST_F(RealCudnn, PlansTheCommonFormsInEachTypeWithAndWithoutABias) {
  for (const DataType type : {DataType::float32, DataType::float16, DataType::bfloat16}) {
    for (size_t index = 0; CudnnConvolution form : common_forms()) {
      form.factor_type = form.result_type = type;
      for (const bool has_bias : {false, true}) {
        form.has_bias = has_bias;
        EXPECT_TRUE(plan_for_an_h100(form))
            << name_of(type) << ", form " << index << ", bias " << has_bias;
      }
      ++index;
    }
  }
}

TEST_F(RealCudnn, KeepsWithinTheWorkspace) {
  CudnnConvolution form = three_by_three();
  form.allows_tf32 = true;
  form.workspace_bytes = 256;
  const std::optional<CudnnDescriptor> plan = plan_for_an_h100(form);
  EXPECT_LE(plan.value()
                .read<int64_t>(CUDNN_ATTR_EXECUTION_PLAN_WORKSPACE_SIZE, CUDNN_TYPE_INT64, 1)
                .at(0),
            256);
}

TEST_F(RealCudnn, TakesSixteenBitFactorsWithAFloat32ResultOrSaysThatItCannot) {
  CudnnConvolution form = three_by_three();
  form.factor_type = DataType::float16;
  form.has_bias = true;
  EXPECT_NO_THROW(plan_for_an_h100(form));
}

TEST_F(RealCudnn, RefusesAnOutputThatDoesNotFollowFromTheWindow) {
  CudnnConvolution form = three_by_three();
  form.output[2] = 55;
  EXPECT_ANY_THROW(plan_for_an_h100(form));
}

}  // namespace
}  // namespace tare::internal::cuda
