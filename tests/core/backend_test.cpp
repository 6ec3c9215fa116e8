// The core goes by what a back end says of itself, here for a device that is like no real one.
#include "core/device/backend.h"

#include "core/base/byte_size.h"
#include "tests/support/errors.h"
#include "tests/support/model_builder.h"
#include "tests/support/recording_allocator.h"

namespace tare::internal {
namespace {

constexpr Device odd_device{DeviceKind::tpu, 0};
constexpr DeviceTraits odd_traits{
    .alignment = 4096, .page_bytes = 8 * mebibyte, .headroom_bytes = 20 * mebibyte};

class IdleStream final : public Stream {
 public:
  void enter(void* /*foreign*/) override {}
  void follow_default_stream() override {}
  void leave() noexcept override {}
  void* handle() const override { return nullptr; }
  uint64_t id() const override { return 0; }
  std::unique_ptr<StreamMark> create_mark() const override { return nullptr; }
  void copy(const void* /*source*/, uint64_t /*bytes*/, void* /*destination*/,
            Direction /*direction*/) override {}
  void upload_aside(const void* /*source*/, uint64_t /*bytes*/, void* /*destination*/) override {}
  void join_uploads() override {}
  void write_small(const void* /*source*/, uint64_t /*bytes*/, void* /*destination*/) override {}
  void copy_rows(const void* /*source*/, const RowCopy& /*rows*/, void* /*destination*/) override {}
  void copy_booleans(const void* /*source*/, uint64_t /*count*/, void* /*destination*/) override {}
  bool is_page_locked(const void* /*host*/) override { return false; }
  void wait() override {}
  void wait_for_own_work() const noexcept override {}
  std::unique_ptr<LaunchGraph> capture(FunctionRef<void()> /*work*/) override { return nullptr; }
  void launch(const LaunchGraph& /*graph*/) override {}
  void begin_range(const char* /*name*/) override {}
  void end_range() noexcept override {}
};

class OddBackend final : public Backend {
 public:
  int device_count() const override { return 1; }
  DeviceInfo describe(int /*index*/) const override {
    return {.device = odd_device, .total_bytes = gibibyte, .free_bytes = gibibyte};
  }
  std::unique_ptr<Stream> create_stream(int /*index*/) const override {
    return std::make_unique<IdleStream>();
  }
  bool try_wait_for_device(int /*index*/) const noexcept override { return true; }
};

class PagelessAllocator final : public SystemAllocator {
 public:
  AllocatorTraits traits() const override { return {}; }
};

class BackendTraits : public testing::Test {
 protected:
  void TearDown() override { reset(); }

  Registration backend = register_backend(
      {.kind = odd_device.kind,
       .name = "odd",
       .traits = odd_traits,
       .create = [](const std::string&) { return std::make_shared<OddBackend>(); }});
};

TEST_F(BackendTraits, APlanIsInItsPagesAndOpensNoDevice) {
  ModelBuilder builder;
  builder.output(builder.node("Relu", {builder.input({5})}));
  const Planner planner(builder.model(), {{.device = odd_device}});
  EXPECT_EQ(planner.plan({{"input0", {5}}}, std::nullopt).total_bytes, 8 * mebibyte);
  EXPECT_FALSE(is_enabled(odd_device.kind));
}

TEST_F(BackendTraits, TensorsTakeItsAlignment) {
  const auto recorder = std::make_shared<RecordingAllocator>();
  TensorFactory(recorder, Purpose::arena, odd_device).make(DataType::float32, {5});
  EXPECT_EQ(recorder->events.at(0).request.alignment, 4096);
}

TEST_F(BackendTraits, TheLimitLeavesItsHeadroomAndHoldsWholePages) {
  const Registration memory =
      register_instance("odd", std::make_shared<PagelessAllocator>(), 50, MemoryKind::device);
  // 1,004 MiB are left, of which 1,000 are whole pages.
  EXPECT_EQ(configure_device(odd_device).limit_bytes, 1000 * mebibyte);
}

TEST_F(BackendTraits, AreNotGuessedWithoutABackEnd) {
  backend.reset();
  // NOLINTBEGIN(concurrency-mt-unsafe): no other thread runs.
  setenv("TARE_TPU_BACKEND", "absent.so", 1);
  EXPECT_THAT([] { traits_of(odd_device.kind); },
              fails_with(ErrorCode::device, "cannot load the back end 'tpu'"));
  unsetenv("TARE_TPU_BACKEND");
  // NOLINTEND(concurrency-mt-unsafe)
}

}  // namespace
}  // namespace tare::internal
