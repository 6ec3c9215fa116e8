// The process's own heap, which no registry sees: it may run out, and it must not grow.
#include <gtest/gtest.h>
#include <unistd.h>

#include <fstream>

#include "core/device/host_memory.h"
#include "core/import/onnx/onnx_export.h"
#include "tests/heap/counted_heap.h"
#include "tests/support/model_builder.h"
#include "tests/support/soak.h"

namespace tare::internal {
namespace {

/// The small network, as a file.
class Heap : public testing::Test {
 protected:
  void SetUp() override {
    Model& source = builder_.model();
    for (int index = 0; Value & value : source.values) {
      value.name += value.constant ? std::to_string(index++) : "";
    }
    source.opset = source.graph.nodes.front().opset;
    source.outputs = {{source.values[source.graph.outputs[0]].name, DataType::float32}};
    for (Port& port : source.inputs) {
      port.shape = std::vector<Dimension>(inputs().at(port.name).shape().rank());
    }
    std::ofstream(path, std::ios::binary)
        << export_onnx(source, {host_memory().allocator, Purpose::output});
    expected_ = answer_of(load());
  }
  void TearDown() override { std::filesystem::remove(path); }

  const TensorMap& inputs() const { return builder_.inputs(); }
  Session load(int threads = 1) const { return Session(path, {.threads = threads}); }
  bool is_right(const Session& session) const {
    return !expected_.empty() && answer_of(session) == expected_;
  }

  const std::filesystem::path path =
      testing::TempDir() + fmt::format("tare-heap-{}.onnx", getpid());

 private:
  std::vector<float> answer_of(const Session& session) const {
    const Tensor answer = session.run(inputs()).begin()->second;
    return {answer.values<float>().begin(), answer.values<float>().end()};
  }

  ModelBuilder builder_ = small_network();
  std::vector<float> expected_;
};

TEST_F(Heap, AFailureOfEachAllocationInTurnIsAnErrorLeaksNothingAndPasses) {
  trim();
  const int64_t blocks = counted_heap::live_blocks();
  int64_t errors = 0;
  for (int64_t turn = 0, failed = 1; failed != 0; ++turn) {
    std::optional<Session> session;
    counted_heap::fail_after(turn);
    try {
      session = load();
      session->run(inputs());
    } catch (const OutOfMemory&) {
      ++errors;
    } catch (const std::bad_alloc&) {
      ++errors;
    }
    failed = static_cast<int64_t>(counted_heap::stop_failing());
    ASSERT_TRUE(!session || is_right(*session)) << turn;
    session.reset();
    trim();
    ASSERT_EQ(counted_heap::live_blocks(), blocks) << turn;
  }
  EXPECT_GT(errors, 500);
  EXPECT_TRUE(is_right(load()));
}

struct Holdings {
  int64_t heap_blocks = counted_heap::live_blocks();
  uint64_t tensor_bytes = device_info({}).held_bytes;
  int64_t files = entries_in("/proc/self/fd");

  static int64_t entries_in(const char* folder) {
    return std::distance(std::filesystem::directory_iterator(folder), {});
  }
  bool operator==(const Holdings&) const = default;
};

TEST_F(Heap, TenThousandRunsLeaveItFlat) {
  const Session session = load();
  ASSERT_TRUE(is_right(session) && is_right(session));
  const Holdings before;
  for (int turn = 0; turn < soak_turns(10'000); ++turn) {
    session.run(inputs());
  }
  EXPECT_EQ(Holdings(), before);
}

TEST_F(Heap, AThousandLoadsLeaveItFlat) {
  ASSERT_TRUE(is_right(load(2)));
  const Holdings before;
  for (int turn = 0; turn < soak_turns(1000); ++turn) {
    load(2).run(inputs());
  }
  EXPECT_EQ(Holdings(), before);
}

}  // namespace
}  // namespace tare::internal
