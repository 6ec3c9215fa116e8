// The planner: how tightly and how fast it packs, and what the pool holds after many sizes.
#include <benchmark/benchmark.h>

#include <algorithm>
#include <chrono>
#include <cstdlib>
#include <fstream>
#include <random>

#include "core/base/byte_size.h"
#include "tests/support/bundled_model.h"
#include "tests/support/model_builder.h"
#include "tests/support/overlaps.h"

namespace tare::internal {
namespace {

double ratio(uint64_t bytes, uint64_t other) {
  return static_cast<double>(bytes) / static_cast<double>(other);
}

void time_packing(benchmark::State& state, const std::vector<Lifetime>& buffers,
                  int64_t placements) {
  Packing packing;
  for ([[maybe_unused]] auto iteration : state) {
    packing = pack(buffers, placements);
  }
  state.counters["arena / lower bound"] = ratio(packing.bytes, peak_of(buffers).bytes);
  if (!is_sound(buffers, packing)) {
    state.SkipWithError("two buffers overlap");
  }
}

/// Lines of "id,lower,upper,size" after a heading, as google/minimalloc has them.
std::vector<Lifetime> read_trace(const std::filesystem::path& path) {
  std::ifstream file(path);
  std::vector<Lifetime> buffers;
  std::string id;
  std::getline(file, id);
  char comma = 0;
  for (Lifetime buffer; std::getline(file, id, ',') &&
                        file >> buffer.first >> comma >> buffer.end >> comma >> buffer.bytes;) {
    buffers.push_back(buffer);
  }
  return buffers;
}

/// One for each file in the folder that TARE_TRACES names, with no search and with a long one.
bool register_traces() {
  const char* folder = std::getenv("TARE_TRACES");  // NOLINT(concurrency-mt-unsafe)
  std::error_code ignored;
  std::vector<std::filesystem::path> paths(
      std::filesystem::directory_iterator(folder != nullptr ? folder : "", ignored), {});
  std::erase_if(paths,
                [](const std::filesystem::path& path) { return path.extension() != ".csv"; });
  std::ranges::sort(paths);
  for (const int64_t placements : {0, 500'000}) {
    for (const std::filesystem::path& path : paths) {
      benchmark::RegisterBenchmark(
          fmt::format("pack_trace/{}/{}", path.stem().string(), placements).c_str(), time_packing,
          read_trace(path), placements)
          ->Unit(benchmark::kMillisecond)
          ->Iterations(1);
    }
  }
  return true;
}

const bool has_traces = register_traces();

/// The argument is the longest lifetime.
void pack_20000_buffers(benchmark::State& state) {
  std::mt19937 random(1);  // NOLINT(cert-*): the same in every run.
  std::vector<Lifetime> buffers(20'000);
  for (int64_t step = 0; Lifetime & buffer : buffers) {
    buffer = {step, step + 1 + static_cast<int64_t>(random() % state.range()),
              64 * (1 + random() % 16384)};
    ++step;
  }
  time_packing(state, buffers, 0);
}

/// From the graph to the offsets.
void plan_20000_tensors(benchmark::State& state) {
  std::mt19937 random(1);  // NOLINT(cert-*): the same in every run.
  ModelBuilder builder;
  std::vector<ValueId> values{builder.input({64, 64})};
  while (values.size() <= 20'000) {
    const ValueId earlier =
        values[values.size() - 1 - random() % std::min<size_t>(values.size(), 50)];
    values.push_back(builder.node("MatMul", {values.back(), earlier}));
  }
  builder.output(values.back());
  const auto program = builder.load();
  MemoryPlan plan;
  for ([[maybe_unused]] auto iteration : state) {
    plan = program->plan({{"input0", {64, 64}}});
  }
  state.counters["tensors"] = static_cast<double>(plan.tensors.size());
  state.counters["arena / lower bound"] = ratio(plan.arena_bytes, plan.lower_bound_bytes);
}

/// The top left of a recorded picture, repeated as far as need be.
void tile(const Tensor& picture, Tensor& tiled) {
  const Shape& from = picture.shape();
  const Shape& to = tiled.shape();
  float* next = elements<float>(tiled);
  for (int64_t row = 0; row < to[0] * to[1]; ++row) {
    const float* line =
        elements<float>(picture) + (row / to[1] * from[1] + row % to[1] % from[1]) * from[2];
    for (int64_t x = 0; x < to[2]; ++x) {
      *next++ = line[x % from[2]];
    }
  }
}

void hold_after_1000_sizes(benchmark::State& state) {
  constexpr int64_t longest = 640;
  // Outside the registry, so that it holds nothing but what the runs take.
  std::vector<float> pixels;
  const Tensor picture = [&] {
    const Tensor recorded = bundled_inputs(1).at("image");
    pixels.assign(elements<float>(recorded), elements<float>(recorded) + recorded.element_count());
    return Tensor(DataType::float32, recorded.shape(), pixels.data());
  }();
  std::mt19937 random(1);  // NOLINT(cert-*): the same in every run.
  const auto side = [&] { return 64 + static_cast<int64_t>(random() % (longest - 63)); };
  const auto run = [&](const Session& session, const Shape& shape) {
    Tensor image(DataType::float32, shape);
    tile(picture, image);
    session.run({{"image", image}});
  };

  for ([[maybe_unused]] auto iteration : state) {
    Shape hardest;
    uint64_t held = 0;
    {
      const Session session(bundled_model());
      for (int turn = 0; turn < 1000; ++turn) {
        const Shape shape{3, side(), side()};
        const uint64_t before = session.memory().peak_bytes;
        run(session, shape);
        hardest = session.memory().peak_bytes > before ? shape : hardest;
      }
      held = device_info({}).held_bytes;
    }
    const Session fresh(bundled_model());
    run(fresh, hardest);
    state.counters["held, MiB"] = ratio(held, mebibyte);
    state.counters["/ held by the hardest run"] = ratio(held, device_info({}).held_bytes);
    state.counters["/ its peak"] = ratio(held, fresh.memory().peak_bytes);
  }
}

/// Runs each size twice. There are so many that a size's stages are gone when its turn comes again.
void run_at_new_sizes(benchmark::State& state) {
  const Session session(bundled_model());
  const Tensor picture = bundled_inputs(1).at("image");
  const auto seconds_for = [&](const Tensor& image) {
    const auto start = std::chrono::steady_clock::now();
    session.run({{"image", image}});
    return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
  };
  double first = 0;
  double second = 0;
  for (int64_t turn = 0; [[maybe_unused]] auto iteration : state) {
    Tensor image(DataType::float32, {3, 128, 192 + turn++ % 128});
    tile(picture, image);
    first += seconds_for(image);
    second += seconds_for(image);
  }
  state.counters["first / second"] = first / second;
}

BENCHMARK(run_at_new_sizes)->Unit(benchmark::kMillisecond)->Iterations(512);
BENCHMARK(pack_20000_buffers)
    ->Arg(10)
    ->Arg(200)
    ->Arg(20'000)
    ->Unit(benchmark::kMillisecond)
    ->Iterations(1);
BENCHMARK(plan_20000_tensors)->Unit(benchmark::kMillisecond)->Iterations(1);
BENCHMARK(hold_after_1000_sizes)->Unit(benchmark::kSecond)->Iterations(1);

}  // namespace
}  // namespace tare::internal
