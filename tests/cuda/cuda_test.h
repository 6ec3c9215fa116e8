// The fixture of the CUDA tests, which are built once for the simulator and once for a real GPU.
#pragma once

#include <cuda_runtime_api.h>

#include <cstdlib>

#include "tests/support/bundled_model.h"
#include "tests/support/errors.h"
#include "tests/support/model_builder.h"

#ifdef TARE_SIMULATED_CUDA
#include "tests/cudasim/control.h"
#endif

namespace tare::internal {

inline constexpr Device gpu{DeviceKind::cuda, 0};

/// Points tare at the back end that goes with this program, and says whether a device answers.
inline bool prepare_cuda() {
#ifdef TARE_SIMULATED_CUDA
  // NOLINTNEXTLINE(concurrency-mt-unsafe)
  setenv("TARE_CUDA_BACKEND", (build_folder() / "sim/libtare_cuda.so").c_str(), 1);
#else
  unsetenv("TARE_CUDA_BACKEND");  // NOLINT(concurrency-mt-unsafe)
#endif
  int count = 0;
  return cudaGetDeviceCount(&count) == cudaSuccess && count > 0;
}

/// Each test starts from the process's first state, and must leave nothing behind.
class CudaTest : public testing::Test {
 protected:
  void SetUp() override {
    if (!prepare_cuda()) {
      GTEST_SKIP() << "this machine has no GPU";
    }
    start_over();
    set_log_handler([this](std::string_view line) { log.emplace_back(line); });
  }

  void TearDown() override {
    set_log_handler({});
    start_over();
  }

#ifdef TARE_SIMULATED_CUDA
  static void start_over(const cudasim::Settings& settings = {.devices = {uint64_t{2} << 30U,
                                                                          uint64_t{2} << 30U,
                                                                          uint64_t{2} << 30U}}) {
    reset();
    cudasim::restart(settings);
  }

  /// Once for each way in which the simulator may order threads and streams.
  static void for_each_ordering(const std::function<void()>& test) {
    for (int mode = 0; mode < 4; ++mode) {
      SCOPED_TRACE(fmt::format("eager {}, reversed {}", mode / 2, mode % 2));
      start_over({.eager = mode / 2 == 1, .reversed = mode % 2 == 1});
      test();
    }
  }
#else
  static void start_over() { reset(); }
  static void for_each_ordering(const std::function<void()>& test) { test(); }
#endif

  std::vector<std::string> log;
};

}  // namespace tare::internal
