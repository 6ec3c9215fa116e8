// Google Benchmark's main, with `--simd=AVX2` to hold the kernels to one target.
#include <benchmark/benchmark.h>
#include <hwy/targets.h>

#include <string>

int main(int count, char** words) {
  benchmark::Initialize(&count, words);
  for (const int64_t target : hwy::SupportedAndGeneratedTargets()) {
    if (count == 2 && words[1] == std::string("--simd=") + hwy::TargetName(target)) {
      hwy::SetSupportedTargetsForTest(target);
      count = 1;
    }
  }
  if (benchmark::ReportUnrecognizedArguments(count, words)) {
    return 2;
  }
  benchmark::RunSpecifiedBenchmarks();
  return 0;
}
