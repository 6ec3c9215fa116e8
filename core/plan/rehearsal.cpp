#include "core/plan/rehearsal.h"

#include <algorithm>

namespace tare::internal {

Rehearsal::Rehearsal(const Executable& executable, ThreadPool& threads, TensorFactory host_memory,
                     Source source)
    : executable_(executable),
      threads_(threads),
      host_memory_(std::move(host_memory)),
      source_(std::move(source)) {}

std::vector<Tensor> Rehearsal::run_body(size_t /*body*/, std::vector<Tensor> /*inputs*/) {
  fail(ErrorCode::internal, "a nested graph cannot run while memory is planned");
}

Sketch& Rehearsal::sketch(ValueId id) {
  const auto [place, is_new] = sketches_.try_emplace(id);
  Sketch& found = place->second;
  if (const Tensor& constant = executable_.constants.tensors[id]; is_new && is_present(constant)) {
    found = Sketch::of(constant);
    if (is_on_host(constant) && has_values(constant) &&
        constant.element_count() <= small_elements) {
      found.elements = constant;
    }
  } else if (is_new && source_) {
    found = source_(id);
  }
  return found;
}

bool Rehearsal::gather_inputs(const Step& step) {
  const Node& node = step.node();
  inputs_.assign(node.inputs.size(), nullptr);
  outputs_.assign(node.outputs.size(), Tensor());
  for (size_t index = 0; index < node.inputs.size(); ++index) {
    if (node.inputs[index] != no_value) {
      const Sketch& input = sketch(node.inputs[index]);
      const bool is_read = (step.operation.schema().input_flags(index) & is::shape_source) != 0;
      inputs_[index] = is_read ? &input.elements : &input.tensor;
      if (!is_present(*inputs_[index])) {
        return false;
      }
    }
  }
  return !step.tail || is_present(sketch(node.fusion.residual).tensor);
}

bool Rehearsal::follow(const Step& step, bool suits_arena) {
  if (!step.operation.schema().shape_rule || !gather_inputs(step)) {
    return false;
  }
  step.operation.describe_outputs(Inputs(inputs_), outputs_);
  take(step, suits_arena);
  return true;
}

bool Rehearsal::follow_at_most(const Step& step) {
  if (!step.operation.schema().bound_rule || !gather_inputs(step)) {
    return false;
  }
  step.operation.bound_outputs(Inputs(inputs_), outputs_);
  take(step, false);
  return true;
}

// This keeps to what Execution does, decision for decision.
void Rehearsal::take(const Step& step, bool suits_arena) {
  const Node& node = step.node();
  const Schema& schema = step.operation.schema();
  const Operation& operation =
      step.suits_the_host(Inputs(inputs_), outputs_) ? *step.host_twin : step.operation;
  last_buffers_.assign(outputs_.size() + 1, no_buffer);
  std::vector<Sketch> results(outputs_.size());
  if (schema.is_view) {
    const Shape& shape = outputs_[0].shape();
    Sketch& view = results[0] = share(node.inputs[0]);
    view.tensor = Tensor(view.tensor.type(), shape, nullptr, {}, view.tensor.device());
    view.elements = is_present(view.elements) ? view_as(view.elements, shape) : Tensor();
    finish(step, std::move(results));
    return;
  }

  // A step with no work leaves its empty outputs on the host.
  const bool uses_device = operation.is_on_device() && operation.has_work(outputs_);
  const Device side = uses_device ? executable_.device : Device();
  const bool is_budgeted = side == executable_.device;
  const bool runs_tail =
      step.tail && sketch(node.fusion.residual).tensor.shape() != outputs_[0].shape();
  const auto allocate = [&](uint64_t bytes, ValueId value) {
    const BufferId buffer = add_buffer(is_budgeted ? bytes : 0, &node, value, now_);
    if (buffer != no_buffer) {
      buffers_[buffer].suits_arena = suits_arena && !runs_tail;
    }
    return buffer;
  };
  const uint64_t scratch_bytes = operation.scratch_bytes(*this, Inputs(inputs_), outputs_);
  const BufferId reused =
      &operation == &step.operation && !runs_tail ? reusable_buffer(step) : no_buffer;
  for (size_t index = 0; index < outputs_.size(); ++index) {
    if (const Tensor& output = outputs_[index]; is_present(output)) {
      results[index].tensor = {output.type(), output.shape(), nullptr, {}, side, output.layout()};
      results[index].buffer = last_buffers_[index] =
          index == 0 && reused != no_buffer ? reused
                                            : allocate(output.byte_count(), node.outputs[index]);
    }
  }
  if (operation.is_on_device()) {
    upload_inputs(node, schema);
  } else {
    compute(step, operation, results);
  }
  free(last_buffers_.back() = allocate(scratch_bytes, no_value));
  finish(step, runs_tail ? follow_tail(*step.tail, results[0]) : std::move(results));
}

void Rehearsal::upload_inputs(const Node& node, const Schema& schema) {
  const auto upload = [&](ValueId id) {
    if (id == no_value || is_present(executable_.constants.tensors[id])) {
      return;
    }
    if (Sketch& input = sketch(id); is_on_host(input.tensor) && input.mirror == no_buffer) {
      input.mirror = add_buffer(input.tensor.byte_count(), &node, id, now_);
    }
  };
  for (size_t index = 0; index < node.inputs.size(); ++index) {
    if ((schema.input_flags(index) & (is::shape_source | is::shape_only)) == 0) {
      upload(node.inputs[index]);
    }
  }
  upload(node.fusion.residual);
}

BufferId Rehearsal::reusable_buffer(const Step& step) {
  for (const ValueId id : step.reusable) {
    const Sketch& input = sketch(id);
    if (input.buffer != no_buffer && buffers_[input.buffer].users == 1 &&
        !buffers_[input.buffer].is_shared && step.may_overwrite(input.tensor, outputs_[0])) {
      ++buffers_[input.buffer].users;
      return input.buffer;
    }
  }
  return no_buffer;
}

void Rehearsal::compute(const Step& step, const Operation& operation,
                        std::vector<Sketch>& results) {
  const Node& node = step.node();
  const auto decides_shape = [&](ValueId id) {
    return id != no_value && executable_.model.values[id].decides_shape;
  };
  const auto is_large = [](const Tensor& output) {
    return output.element_count() > most_followed_elements;
  };
  if (!operation.schema().shape_rule || node.engine->accepts != 0 ||
      std::ranges::none_of(node.outputs, decides_shape) ||
      std::ranges::any_of(outputs_, is_large)) {
    return;
  }
  for (size_t index = 0; index < inputs_.size(); ++index) {
    if (inputs_[index] != nullptr &&
        (operation.schema().input_flags(index) & is::shape_only) == 0) {
      inputs_[index] = &sketch(node.inputs[index]).elements;
      if (!is_present(*inputs_[index])) {
        return;
      }
    }
  }
  try {
    operation.run(*this, Inputs(inputs_), outputs_, {}, host_memory_);
  } catch (const Error&) {
    return;  // The elements stay unknown, and the run reports the error.
  }
  for (size_t index = 0; index < outputs_.size(); ++index) {
    results[index].elements = outputs_[index];
  }
}

std::vector<Sketch> Rehearsal::follow_tail(const Schedule& tail, Sketch result) {
  set(tail.graph->inputs[0], std::move(result));
  for (const Step& step : tail.steps) {
    follow(step, false);
  }
  std::vector<Sketch> results{share(tail.graph->outputs[0])};
  std::ranges::for_each(tail.leftovers, [&](ValueId id) { release(id); });
  last_buffers_.assign(2, no_buffer);
  return results;
}

void Rehearsal::finish(const Step& step, std::vector<Sketch> outputs) {
  const Node& node = step.node();
  for (size_t index = 0; index < outputs.size(); ++index) {
    if (node.has_output(index)) {
      set(node.outputs[index], std::move(outputs[index]));
    } else {
      drop(outputs[index]);
    }
  }
  std::ranges::for_each(step.released, [&](ValueId id) { release(id); });
  ++now_;
}

Sketch Rehearsal::share(ValueId id) {
  Sketch shared = sketch(id);
  shared.mirror = no_buffer;
  if (shared.buffer != no_buffer) {
    ++buffers_[shared.buffer].users;
  }
  return shared;
}

void Rehearsal::release(ValueId id) {
  if (const auto released = sketches_.extract(id)) {
    drop(released.mapped());
  }
}

void Rehearsal::drop(const Sketch& sketch) {
  free(sketch.buffer);
  free(sketch.mirror);
}

void Rehearsal::free(BufferId buffer) {
  if (buffer != no_buffer && --buffers_[buffer].users == 0) {
    buffers_[buffer].life.end = now_ + 1;
  }
}

BufferId Rehearsal::add_buffer(uint64_t bytes, const Node* node, ValueId value, int64_t first) {
  if (bytes == 0) {
    return no_buffer;
  }
  buffers_.push_back({{first, RehearsedBuffer::never, bytes}, node, value, 1});
  return static_cast<BufferId>(buffers_.size() - 1);
}

uint64_t Rehearsal::close_stage(bool is_first) {
  std::vector<RehearsedBuffer*> members;
  std::vector<Lifetime> lives;
  for (RehearsedBuffer& buffer : std::span(buffers_).subspan(first_of_stage_)) {
    if (buffer.suits_arena && buffer.users == 0) {
      members.push_back(&buffer);
      lives.push_back(buffer.life);
      lives.back().bytes =
          round_up(buffer.life.bytes, traits_of(executable_.device.kind).alignment);
    }
    // A run's next stage sees that there are several users, but not who they are.
    buffer.is_shared = buffer.users > 1;
  }
  first_of_stage_ = buffers_.size();
  constexpr uint64_t small_stage_bytes = uint64_t{1} << 18U;
  const uint64_t peak = peak_of(lives).bytes;
  if (!is_first && peak < small_stage_bytes) {
    return 0;
  }
  // A run waits for this, so the effort follows what there is to gain: a millisecond for 16 MiB.
  constexpr uint64_t bytes_for_a_placement = 32768;
  constexpr uint64_t most_placements = 20'000;
  const Packing packing =
      pack(lives, static_cast<int64_t>(std::min(peak / bytes_for_a_placement, most_placements)));
  for (size_t index = 0; index < members.size(); ++index) {
    members[index]->offset = packing.offsets[index];
  }
  return packing.bytes;
}

}  // namespace tare::internal
