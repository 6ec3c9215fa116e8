#include "core/plan/delegation.h"

namespace tare::internal {

void Delegation::add(const Step& step, const KernelShapes& shapes) {
  if (!writer_) {
    writer_ = executable_.delegate->begin_program();
  }
  const Node& node = step.node();
  for (size_t index = 0; index < node.inputs.size(); ++index) {
    const unsigned flags = step.operation.schema().input_flags(index);
    if (node.inputs[index] != no_value && (flags & (is::shape_source | is::shape_only)) == 0) {
      add_input(node.inputs[index]);
    }
  }
  writer_->add_node(node, shapes);
  last_ = &step;
  for (size_t index = 0; index < node.outputs.size(); ++index) {
    if (node.has_output(index)) {
      define(node.outputs[index], shapes.output(index));
    }
  }
}

void Delegation::add_view(ValueId id, ValueId source, const Tensor& like) {
  writer_->add_view(id, source, like.shape());
  define(id, like);
}

void Delegation::add_input(ValueId id) {
  if (makes(id) || !given_.insert(id).second) {
    return;
  }
  const std::map<ValueId, Tensor>& weights = executable_.constants.delegated;
  const AbstractValue& value = values_[id];
  const int64_t count = value.tensor.element_count();
  TARE_CHECK_SUPPORTED(value.tensor.layout() == Layout::row_major,
                       "{} takes only row-major tensors", executable_.target().name());
  if (const auto weight = weights.find(id); weight != weights.end()) {
    writer_->add_weight(id, weight->second);
  } else if (count == 0) {
    writer_->embed(id, value.tensor);
  } else if (value.is_known && count <= most_embedded_elements) {
    writer_->embed(id, values_.read(id).tensor);
  } else {
    writer_->add_argument(id, value.tensor);
    arguments_.push_back(value);
    builder_.add_user(value.buffer);  // So that no step frees or overwrites it before the launch.
  }
}

void Delegation::define(ValueId id, const Tensor& like) {
  values_.define({placeholder(like.type(), like.shape()), no_buffer, id});
  if (like.element_count() > 0) {
    made_.insert(id);
  }
}

void Delegation::close() {
  if (!writer_) {
    return;
  }
  builder_.begin_step(last_->node());
  std::vector<ValueId> ids;
  std::vector<AbstractTensor> results;
  for (const ValueId id : made_) {
    if (values_.is_alive(id)) {
      const Tensor tensor = values_.take_out(id).tensor;
      ids.push_back(id);
      results.push_back({tensor, builder_.allocate(tensor, {Reference::Place::value, id}), id});
      values_.define(results.back());
    }
  }
  if (!results.empty()) {
    const std::shared_ptr<const DelegatedProgram> program = std::move(*writer_).finish(ids);
    const auto run = [program, delegate = executable_.delegate.get()](KernelContext& context) {
      const auto charge = delegate->charge(program->working_bytes(), Purpose::arena);
      program->run(context);
    };
    if (is_watched_) {
      builder_.emit(Instruction::Enter{builder_.add_operands(arguments_, {}, {})});
    }
    Instruction::Launch launch{&last_->operation};
    launch.kernel.run = run;
    launch.operands = builder_.add_operands(arguments_, results, {});
    launch.program = program;
    builder_.emit(std::move(launch));
    if (is_watched_) {
      builder_.emit(Instruction::Leave{builder_.add_operands({}, results, {})});
    }
  }
  for (const AbstractTensor& argument : arguments_) {
    builder_.drop_user(argument.buffer);
  }
  writer_.reset();
  arguments_.clear();
  given_.clear();
  made_.clear();
}

void Delegation::close_before(const Step& step) {
  bool is_needed = false;
  for_each_use(step.node(), [&](ValueId id) { is_needed = is_needed || makes(id); });
  if (is_needed) {
    close();
    builder_.begin_step(step.node());
  }
}

}  // namespace tare::internal
