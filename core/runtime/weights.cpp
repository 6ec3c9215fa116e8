#include "core/runtime/weights.h"

namespace tare::internal {

class WeightLoader::ForNode final : public Preparation {
 public:
  ForNode(WeightLoader& loader, const Node& node)
      : loader_(loader), node_(node), is_packed_(node.inputs.size()) {}

  bool is_packed(size_t input) const { return is_packed_[input]; }

  const Constant* constant(size_t input) const override {
    return loader_.model_.constant(node_.input(input)).get();
  }

  Tensor pack(size_t input, std::string_view format, int64_t count,
              FunctionRef<void(const Tensor&, float*)> write) override {
    const ValueId id = node_.inputs[input];
    Tensor& packed = loader_.packed_[{id, std::string(format)}];
    if (!is_present(packed)) {
      // What stays is allocated first, so that what goes leaves no hole.
      packed = loader_.memory_.make(DataType::float32, {count});
      const Tensor& loaded = loader_.constants_[id];
      write(has_values(loaded) ? loaded : load(*constant(input)), elements<float>(packed));
    }
    is_packed_[input] = true;
    return packed;
  }

  Tensor load(const Constant& constant) override { return constant.load(loader_.memory_); }
  ThreadPool& threads() override { return loader_.threads_; }

 private:
  WeightLoader& loader_;
  const Node& node_;
  std::vector<bool> is_packed_;
};

WeightLoader::WeightLoader(const Model& model, TensorFactory memory, ThreadPool& threads)
    : model_(model),
      memory_(std::move(memory)),
      threads_(threads),
      constants_(model.values.size()) {
  for (size_t id = 0; id < constants_.size(); ++id) {
    if (const ConstantPointer& constant = model.values[id].constant) {
      constants_[id] = placeholder(constant->type, constant->shape);
    }
  }
}

void WeightLoader::prepare(Operation& operation) {
  const Node& node = operation.node();
  ForNode preparation(*this, node);
  operation.prepare(preparation);
  for (size_t index = 0; index < node.inputs.size(); ++index) {
    if (!preparation.is_packed(index) &&
        (operation.schema().input_flags(index) & is::shape_only) == 0) {
      load(node.inputs[index]);
    }
  }
  load(node.fusion.bias);
}

void WeightLoader::load(ValueId id) {
  if (const ConstantPointer constant = model_.constant(id);
      constant && !has_values(constants_[id])) {
    try {
      constants_[id] = constant->load(memory_);
    } catch (...) {
      rethrow_within(fmt::format("tensor '{}'", model_.values[id].name));
    }
  }
}

}  // namespace tare::internal
