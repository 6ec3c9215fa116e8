#include "core/weights/weight_loader.h"

namespace tare::internal {

class WeightLoader::ForNode final : public Preparation {
 public:
  ForNode(WeightLoader& loader, const Operation& operation)
      : loader_(loader),
        node_(operation.node()),
        for_device_(operation.is_on_device()),
        is_packed_(node_.inputs.size()) {}

  bool is_packed(size_t input) const { return is_packed_[input]; }

  const Constant* constant(size_t input) const override {
    return loader_.model_.constant(node_.input(input)).get();
  }

  Tensor pack(size_t input, std::string_view format, DataType type, int64_t count,
              Packer write) override {
    const ValueId id = node_.inputs[input];
    Tensor& packed = loader_.packed_[{
        id, fmt::format("{} of {}{}", format, name_of(type), for_device_ ? " on the device" : "")}];
    if (!is_present(packed)) {
      packed = loader_.store_.pack(*constant(input), type, count, write,
                                   for_device_ ? Side::device : Side::host);
    }
    is_packed_[input] = true;
    return packed;
  }

  Tensor load(const Constant& constant) override {
    return loader_.store_.load(constant, Side::host);
  }
  ThreadPool& threads() override { return loader_.threads_; }

 private:
  WeightLoader& loader_;
  const Node& node_;
  bool for_device_;
  std::vector<bool> is_packed_;
};

WeightLoader::WeightLoader(const Model& model, WeightStore& store, ThreadPool& threads,
                           bool has_device)
    : model_(model),
      store_(store),
      threads_(threads),
      constants_(model.values.size(), has_device),
      is_loaded_(model.values.size()) {
  for (size_t id = 0; id < model.values.size(); ++id) {
    if (const ConstantPointer& constant = model.values[id].constant) {
      constants_.tensors[id] = placeholder(constant->type, constant->shape);
    }
  }
}

void WeightLoader::prepare(Operation& operation) {
  const Node& node = operation.node();
  ForNode preparation(*this, operation);
  operation.prepare(preparation);
  for (size_t index = 0; index < node.inputs.size(); ++index) {
    const unsigned flags = operation.schema().input_flags(index);
    if (!preparation.is_packed(index) && (flags & is::shape_only) == 0) {
      load(node.inputs[index], operation.is_on_device() && (flags & is::shape_source) == 0);
    }
  }
  load(node.fusion.bias, operation.is_on_device());
}

void WeightLoader::prepare_twin(Operation& operation) {
  ForNode preparation(*this, operation);
  operation.prepare(preparation);
}

void WeightLoader::load(ValueId id, bool for_device) {
  const ConstantPointer constant = model_.constant(id);
  if (!constant) {
    return;
  }
  try {
    Tensor& tensor = constants_.tensors[id];
    if (!is_loaded_[id]) {
      const bool is_large = constant->shape.element_count() > small_elements;
      tensor = store_.load(*constant, for_device && is_large ? Side::device : Side::host);
      is_loaded_[id] = true;
    }
    if (is_on_host(tensor) == for_device && !is_present(constants_.mirrors[id])) {
      constants_.mirrors[id] = store_.load(*constant, for_device ? Side::device : Side::host);
    }
  } catch (...) {
    rethrow_within(fmt::format("tensor '{}'", model_.values[id].name));
  }
}

}  // namespace tare::internal
