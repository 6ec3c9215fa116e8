#include "tools/verify/watch.h"

#include <cerrno>
#include <cstdio>
#include <system_error>
#include <unordered_map>

#include "core/base/byte_size.h"
#include "core/compare/elements.h"

namespace tare::internal {
namespace {

/// A host copy in the other layout, or in the same.
Tensor in_layout(const Tensor& source, Layout layout) {
  const Shape& shape = source.shape();
  Tensor owner(source.type(), shape);
  Tensor result(source.type(), shape, owner.data(), owner.owner(), {}, layout);
  if (source.layout() == layout || source.element_count() == 0) {
    copy_bytes(source.data(), source.byte_count(), result.data());
    return result;
  }
  const int64_t image = source.element_count() / shape[0];
  const int64_t columns = layout == Layout::row_major ? shape[1] : image / shape[1];
  const int64_t rows = image / columns;
  visit_by_size(source.type(), [&]<typename T>() {
    const T* next = elements<T>(source);
    for (int64_t start = 0; start < source.element_count(); start += image) {
      for (int64_t row = 0; row < rows; ++row) {
        for (int64_t column = 0; column < columns; ++column) {
          elements<T>(result)[start + column * rows + row] = *next++;
        }
      }
    }
  });
  return result;
}

class Relay final : public Observer {
 public:
  explicit Relay(const Watcher& watcher) : watcher_(watcher) {}

  Watch watch() const override { return Watch::every_node; }
  void begin(DeviceQueue* device) override { device_ = device; }

  void before(const Node& node, Inputs inputs, const Tensor* residual) override {
    open_.push_back({&node, turns_[&node]++});
    if (!watcher_.on_input) {
      return;
    }
    for (size_t index = 0; index < inputs.size(); ++index) {
      if (inputs.has(index)) {
        watcher_.on_input(open_.back(), node.inputs[index], {inputs[index], device_});
      }
    }
    if (residual != nullptr) {
      watcher_.on_input(open_.back(), node.fusion.residual, {*residual, device_});
    }
  }

  void after(const Node& node, std::span<const Tensor> outputs) override {
    for (size_t index = 0; watcher_.on_output && index < outputs.size(); ++index) {
      if (node.has_output(index)) {
        watcher_.on_output(open_.back(), node.outputs[index], {outputs[index], device_});
      }
    }
    open_.pop_back();
  }

 private:
  const Watcher& watcher_;
  DeviceQueue* device_ = nullptr;
  std::vector<Visit> open_;
  std::unordered_map<const Node*, int64_t> turns_;
};

void expect_file_success(bool succeeded) {
  TARE_CHECK(succeeded, "cannot keep a run's tensors in a temporary file: {}",
             std::generic_category().message(errno));
}

}  // namespace

Tensor LiveTensor::copy() const {
  if (!has_values(tensor_)) {
    return tensor_;
  }
  return in_layout(is_on_host(tensor_) ? tensor_ : device_->download(tensor_), Layout::row_major);
}

Tensor LiveTensor::copy_like(const Tensor& like) const { return in_type_of(like, copy()); }

void LiveTensor::overwrite(const Tensor& values) const {
  const Tensor arranged = in_layout(in_type_of(tensor_, values), tensor_.layout());
  Tensor place = tensor_;
  if (is_on_host(place)) {
    copy_bytes(arranged.data(), arranged.byte_count(), place.data());
  } else {
    device_->copy(arranged, place);
    device_->wait();
  }
}

std::vector<Tensor> watch_run(const Program& program, const TensorMap& inputs,
                              const Watcher& watcher) {
  Relay relay(watcher);
  return program.run(inputs, {}, {.observer = &relay, .run_number = 0});
}

void TensorLog::add(ValueId id, int64_t turn, const LiveTensor& live) {
  constexpr uint64_t most_of_a_value = 128 * mebibyte;
  constexpr uint64_t least_entry = 16 * kibibyte;
  uint64_t& bytes = bytes_by_value_[id];
  if (bytes >= most_of_a_value) {
    return;
  }
  Entry entry{live.copy(), file_bytes_};
  const uint64_t size = entry.tensor.byte_count();
  bytes += std::max(size, least_entry);
  if (size > least_entry) {
    if (!file_) {
      std::FILE* file = std::tmpfile();
      expect_file_success(file != nullptr);
      file_.reset(file, [](std::FILE* open) { static_cast<void>(std::fclose(open)); });
    }
    expect_file_success(std::fseek(file_.get(), file_bytes_, SEEK_SET) == 0 &&
                        std::fwrite(entry.tensor.data(), 1, size, file_.get()) == size);
    file_bytes_ += static_cast<int64_t>(size);
    entry.tensor = placeholder(entry.tensor.type(), entry.tensor.shape());
  }
  entries_[{id, turn}] = std::move(entry);
}

Tensor TensorLog::find(ValueId id, int64_t turn) const {
  const auto found = entries_.find({id, turn});
  if (found == entries_.end() || has_values(found->second.tensor)) {
    return found != entries_.end() ? found->second.tensor : Tensor();
  }
  Tensor tensor(found->second.tensor.type(), found->second.tensor.shape());
  expect_file_success(std::fseek(file_.get(), found->second.offset, SEEK_SET) == 0 &&
                      std::fread(tensor.data(), 1, tensor.byte_count(), file_.get()) ==
                          tensor.byte_count());
  return tensor;
}

}  // namespace tare::internal
