// The TPU back end, and the entry point of its library.
#include "ops/tpu/form.h"
#include "ops/tpu/program.h"

namespace tare::internal::tpu {
namespace {

class TpuDelegate final : public Delegate {
 public:
  explicit TpuDelegate(Chip chip)
      : Delegate({DeviceKind::tpu, chip.index}), chip_(std::move(chip)) {}

  Tensor upload(const Tensor& weight) const override {
    const DeviceBuffer buffer = chip_.client.upload(weight, weight.shape(), chip_.index);
    return {weight.type(), weight.shape(), buffer.get(), buffer, device()};
  }
  std::unique_ptr<ProgramWriter> begin_program() const override { return begin_program_on(chip_); }
  void trim() const override { chip_.programs->clear(); }

 private:
  Chip chip_;
};

class TpuBackend final : public DelegateBackend {
 public:
  int device_count() const override { return client_.device_count(); }
  DeviceInfo describe(int index) const override { return client_.describe(index); }

  std::shared_ptr<Delegate> create_delegate(int index) const override {
    const std::scoped_lock lock(mutex_);
    std::shared_ptr<ProgramCache> programs = programs_.lock();
    if (!programs) {
      programs_ = programs = std::make_shared<ProgramCache>(client_);
    }
    return std::make_shared<TpuDelegate>(Chip{client_, programs, index});
  }

 private:
  const Client& client_ = Client::of_the_process();
  mutable Mutex mutex_;
  /// It goes with the last session.
  mutable std::weak_ptr<ProgramCache> programs_;
};

std::shared_ptr<Backend> create_backend(const std::string& address) {
  TARE_CHECK_AS(device, address.empty() || address == "local",
                "cannot use the TPU at '{}': the back end 'tpu' reaches only this machine's chips; "
                "run tare on the TPU's own host, with the address 'local'",
                address);
  return std::make_shared<TpuBackend>();
}

}  // namespace
}  // namespace tare::internal::tpu

const char* tare_register_backend(const char* version) {
  using namespace tare::internal;
  if (std::string_view(version) == TARE_VERSION) {
    static const tare::Registration entry =
        register_backend({.kind = tare::DeviceKind::tpu,
                          .name = "tpu",
                          .traits = {.alignment = 1, .is_delegate = true},
                          .create = tpu::create_backend});
    static const std::vector<EngineRegistration> engines(hlo::DeferredForm::all().begin(),
                                                         hlo::DeferredForm::all().end());
  }
  return TARE_VERSION;
}
