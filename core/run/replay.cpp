#include "core/run/replay.h"

#include <algorithm>
#include <utility>

namespace tare::internal {
namespace {

/// Names a kernel's work for a GPU profiler.
class NamedRange {
 public:
  NamedRange(DeviceQueue* device, const Node& node) : device_(device) {
    if (device_ != nullptr) {
      device_->running_node = &node;
      device_->stream().begin_range(node.name.c_str());
    }
  }
  NamedRange(const NamedRange&) = delete;
  NamedRange& operator=(const NamedRange&) = delete;

  ~NamedRange() {
    if (device_ != nullptr) {
      device_->stream().end_range();
    }
  }

 private:
  DeviceQueue* device_;
};

}  // namespace

Replay::Replay(const Context& context, RunValues& values)
    : context_(context),
      values_(values),
      lowering_{.uses_arenas = context.uses_arenas,
                .finds_segments = context.graphs != nullptr,
                .fit = &context.fit} {
  if (Observer* observer = context_.observer) {
    lowering_.watch = observer->watch();
    observer->begin(context_.device);
  }
}

std::shared_ptr<const Stage> Replay::stage_at(const Schedule& schedule, size_t first) {
  const StageCache::Site site{&schedule.steps[first], lowering_.watch};
  std::shared_ptr<const Stage> stage = context_.stages.find(site, values_);
  if (!stage) {
    stage = std::make_shared<const Stage>(
        lower(context_.executable, schedule, first, values_, context_.threads, lowering_));
    TARE_CHECK_AS(internal, !stage->is_empty(), "{}: an input is missing",
                  site.first_step->node().label());
    context_.stages.insert(site, stage);
  }
  return stage;
}

std::vector<Tensor> Replay::run() {
  try {
    return run(*context_.executable.schedule);
  } catch (...) {
    if (device() != nullptr) {
      device()->stream().join_uploads();  // Before the memory that they write to is freed.
    }
    throw;
  }
}

std::vector<Tensor> Replay::run(const Schedule& schedule) {
  for (size_t next = 0; next < schedule.steps.size();) {
    const std::shared_ptr<const Stage> stage = stage_at(schedule, next);
    replay(stage);
    next += stage->step_count;
  }
  return values_.take_outputs(schedule);
}

std::vector<Tensor> Replay::run_body(size_t body, std::vector<Tensor> inputs) {
  context_.stopper.check();  // A body may launch nothing.
  const Schedule& schedule = caller_->bodies[body];
  values_.give_inputs(schedule, std::move(inputs));
  return run(schedule);
}

const TensorFactory& Replay::memory_for(const Operand& operand, bool is_output) {
  if (is_output && operand.is_on_host == context_.outputs_are_on_host) {
    return context_.output_memory;
  }
  return operand.is_on_host ? memory() : device()->memory();
}

void Replay::replay(const std::shared_ptr<const Stage>& stage) {
  auto segment = stage->segments.begin();
  for (size_t next = 0; next < stage->instructions.size();) {
    if (segment != stage->segments.end() && segment->begin == next) {
      replay(stage, *segment);
      next = segment++->end;
    } else {
      perform(*stage, stage->instructions[next++]);
    }
  }
}

void Replay::replay(const std::shared_ptr<const Stage>& stage, const Segment& segment) {
  const auto perform_each = [&]<typename... Actions>() {
    for (size_t index = segment.begin; index < segment.end; ++index) {
      const Instruction& instruction = stage->instructions[index];
      if ((std::holds_alternative<Actions>(instruction.action) || ...)) {
        perform(*stage, instruction);
      }
    }
  };
  try {
    context_.stopper.check();
  } catch (...) {
    rethrow_within(stage->instructions[segment.begin].node->label());
  }
  perform_each.operator()<Instruction::Allocate>();
  is_in_segment_ = true;
  context_.graphs->submit(stage, segment, values_, *device(), [&] {
    perform_each.operator()<Instruction::Launch, Instruction::Copy>();
  });
  is_in_segment_ = false;
  perform_each.operator()<Instruction::Release>();
}

void Replay::perform(const Stage& stage, const Instruction& instruction) {
  try {
    std::visit([&](const auto& action) { this->perform(stage, *instruction.node, action); },
               instruction.action);
  } catch (const LateError&) {
    throw;
  } catch (...) {
    rethrow_within(instruction.node->label());
  }
}

void Replay::perform(const Stage& stage, const Node& /*node*/,
                     const Instruction::Allocate& allocate) {
  const Operand& operand = stage.operands[allocate.operand];
  const TensorFactory& pool = memory_for(operand, allocate.is_output);
  Tensor block =
      allocate.is_output && operand.reference.place == Reference::Place::value
          ? context_.caches.place(operand.value, stage.share(allocate.operand, values_), pool)
          : Tensor();
  values_.hold(operand.reference,
               is_present(block)
                   ? std::move(block)
                   : pool.make(operand.type, stage.shapes[operand.shape], operand.layout));
}

void Replay::perform(const Stage& /*stage*/, const Node& /*node*/,
                     const Instruction::Release& release) {
  values_.release(release.reference);
}

void Replay::perform(const Stage& stage, const Node& /*node*/, const Instruction::Copy& copy) {
  // With owners, since the queue holds the host's side until the copy is done.
  Tensor destination = stage.share(copy.destination, values_);
  const Tensor source = stage.share(copy.source, values_);
  if (is_in_segment_) {
    device()->stream().write_small(source.data(), source.byte_count(), destination.data());
  } else {
    device()->copy(source, destination);
  }
}

void Replay::perform(const Stage& /*stage*/, const Node& /*node*/,
                     const Instruction::Wait& /*wait*/) {
  device()->wait();
}

void Replay::perform(const Stage& stage, const Node& /*node*/, const Instruction::Load& load) {
  const ValueId id = stage.operands[load.operand].value;
  Tensor destination = stage.share(load.operand, values_);
  if (device() == nullptr) {
    context_.weight_file.read(id, destination, threads());
    return;
  }
  const Tensor& source = values_[{Reference::Place::weight_mirror, id}];
  if (load.is_ahead && device()->stream().is_page_locked(source.data())) {
    device()->stream().upload_aside(source.data(), source.byte_count(), destination.data());
  } else {
    device()->copy(source, destination);
  }
}

void Replay::perform(const Stage& /*stage*/, const Node& /*node*/,
                     const Instruction::Join& /*join*/) {
  device()->stream().join_uploads();
}

void Replay::perform(const Stage& stage, const Node& /*node*/, const Instruction::CopyRows& copy) {
  const Tensor source = stage.share(copy.source, values_);
  Tensor destination = stage.share(copy.destination, values_);
  const RowCopy& rows = copy.rows;
  if (device() != nullptr) {
    device()->stream().copy_rows(source.data(), rows, destination.data());
    return;
  }
  const auto copy_some = [&](int64_t begin, int64_t end) {
    for (int64_t row = begin; row < end; ++row) {
      copy_bytes(elements<std::byte>(source) + rows.from.offset + row * rows.from.stride,
                 rows.bytes,
                 elements<std::byte>(destination) + rows.to.offset + row * rows.to.stride);
    }
  };
  threads().for_ranges(static_cast<int64_t>(rows.count),
                       static_cast<int64_t>(ceil_divide(rows.bytes, sizeof(float))), copy_some);
}

void Replay::perform(const Stage& stage, const Node& /*node*/, const Instruction::Launch& launch) {
  tensors_.borrow(stage, launch.operands, values_);
  if (launch.joined) {
    joined_tensors_.borrow(stage, launch.joined->operands, values_);
    if (context_.observer != nullptr) {
      context_.observer->joined(launch.joined->steps);
    }
  }
  run_kernel(launch, tensors_);
}

void Replay::perform(const Stage& stage, const Node& node, const Instruction::Call& call) {
  OperandTensors tensors;
  tensors.share(stage, call.operands, values_);
  if (context_.observer != nullptr) {
    context_.observer->before(node, tensors.inputs(), nullptr);
  }
  const Step* outer = std::exchange(caller_, call.step);
  run_kernel(call, tensors);
  caller_ = outer;
  if (context_.observer != nullptr) {
    show_outputs(node, tensors.outputs());
  }
  values_.set_outputs(node, tensors.outputs());
}

void Replay::perform(const Stage& stage, const Node& /*node*/, const Instruction::Define& define) {
  const Operand& operand = stage.operands[define.operand];
  Tensor tensor = stage.share(define.operand, values_);
  if (operand.reference.place == Reference::Place::literal) {
    tensor = memory_for(operand, define.is_output).copy(tensor);
  }
  values_.set(operand.value, std::move(tensor), define.is_known);
}

void Replay::perform(const Stage& stage, const Node& node, const Instruction::Enter& enter) {
  tensors_.borrow(stage, enter.operands, values_);
  context_.observer->before(node, tensors_.inputs(), tensors_.extra(OperandList::residual));
  if (!enter.chain.empty()) {
    context_.observer->chained(enter.chain);
  }
}

void Replay::perform(const Stage& stage, const Node& node, const Instruction::Leave& leave) {
  tensors_.borrow(stage, leave.operands, values_);
  show_outputs(node, tensors_.outputs());
}

void Replay::run_kernel(const Instruction::Launch& launch, OperandTensors& tensors) {
  if (!is_in_segment_) {
    context_.stopper.check();
  }
  const NamedRange range(context_.device, launch.operation->node());
  const auto run_joined = [&](int64_t begin, int64_t end) {
    launch.joined->loop({joined_tensors_.inputs(), joined_tensors_.outputs(), threads()}, begin,
                        end);
  };
  const FunctionRef<void(int64_t, int64_t)> joined(run_joined);
  const Epilogue epilogue{tensors.extra(OperandList::bias), tensors.extra(OperandList::residual),
                          launch.activation, launch.joined ? &joined : nullptr};
  KernelContext context(*this, tensors.inputs(), tensors.outputs(), epilogue);
  if (Tensor* scratch = tensors.extra(OperandList::scratch)) {
    context.give_scratch({elements<std::byte>(*scratch), launch.kernel.scratch_bytes});
  }
  context.give_packed(tensors.packed());
  launch.kernel.run(context);
}

void Replay::show_outputs(const Node& node, std::span<const Tensor> outputs) const {
  if (!std::ranges::all_of(outputs, is_on_host)) {
    context_.device->wait();
  }
  context_.observer->after(node, outputs);
}

}  // namespace tare::internal
