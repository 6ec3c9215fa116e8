#include "core/plan/chains.h"

#include <algorithm>

namespace tare::internal {
namespace {

/// Keeps the search short. A longer run of steps becomes several chains.
constexpr size_t most_steps_of_a_chain = 32;

bool has_same_form(const Tensor& one, const Tensor& other) {
  return one.shape() == other.shape() && one.layout() == other.layout();
}

bool can_hold(const Tensor& input, const Tensor& output) {
  return input.device() == output.device() && input.type() == output.type() &&
         has_same_form(input, output);
}

class ChainFinder {
 public:
  ChainFinder(std::span<const Step> steps, Device device, AbstractValues& values,
              StageBuilder& builder, const Fit* fit)
      : steps_(steps),
        engine_(steps.front().node().engine->chains),
        device_(device),
        values_(values),
        builder_(builder),
        fit_(fit) {}

  std::optional<ChainLaunch> find(ThreadPool& threads) && {
    for (const Step& step : steps_) {
      const std::optional<Tensor> result = result_of(step);
      if (!result || (!links_.empty() && !has_same_form(*result, links_.front().result))) {
        break;
      }
      add_link(step, *result);
    }
    for (; !links_.empty(); links_.pop_back()) {
      if (std::optional<ChainLaunch> launch = try_to_bind(threads)) {
        return launch;
      }
    }
    return std::nullopt;
  }

 private:
  struct Link {
    ValueId value;
    Tensor result;
    /// Over what was held before the chain, if the steps so far ran one by one: at most what they
    /// would hold now, and at their peak.
    int64_t held_bytes;
    int64_t peak_bytes;
  };

  const Link* maker_of(ValueId id) const {
    const auto found = std::ranges::find(links_, id, &Link::value);
    return found != links_.end() ? &*found : nullptr;
  }

  const Tensor& tensor_of(ValueId id) {
    const Link* maker = maker_of(id);
    return maker != nullptr ? maker->result : values_[id].tensor;
  }

  static bool is_immediate(const Tensor& tensor) {
    return tensor.element_count() == 1 && has_values(tensor);
  }

  bool is_at_hand(ValueId id) {
    const Tensor& tensor = tensor_of(id);
    return is_present(tensor) &&
           (tensor.device() == device_ || is_immediate(tensor) || values_[id].mirror != no_buffer);
  }

  /// Empty unless the step would launch a kernel of the chain's kind on the device, and no more.
  std::optional<Tensor> result_of(const Step& step) {
    const Node& node = step.node();
    if (!node.may_chain || node.engine->chains != engine_ || node.engine->device != device_.kind) {
      return std::nullopt;
    }
    std::vector<const Tensor*> inputs;
    inputs.reserve(node.inputs.size());
    for (const ValueId id : node.inputs) {
      if (id != no_value && !is_at_hand(id)) {
        return std::nullopt;
      }
      inputs.push_back(id != no_value ? &tensor_of(id) : nullptr);
    }
    Tensor result;
    try {
      step.operation.describe_outputs(Inputs(inputs), {&result, 1});
    } catch (const Error&) {
      return std::nullopt;  // It fails again when it is lowered by itself, under its own name.
    }
    if (result.element_count() < engine_->least_elements ||
        step.suits_the_host(Inputs(inputs), {&result, 1})) {
      return std::nullopt;
    }
    return Tensor(result.type(), result.shape(), nullptr, {}, device_, result.layout());
  }

  bool may_take_over(ValueId id, const Tensor& result) {
    return can_hold(tensor_of(id), result) &&
           (maker_of(id) != nullptr || builder_.may_overwrite(values_[id].buffer));
  }

  void add_link(const Step& step, const Tensor& result) {
    const auto bytes_of = [&](const Tensor& tensor) {
      return tensor.device() != device_ ? 0 : static_cast<int64_t>(tensor.byte_count());
    };
    const bool is_in_place =
        std::ranges::any_of(step.reusable, [&](ValueId id) { return may_take_over(id, result); });
    const int64_t before = links_.empty() ? 0 : links_.back().held_bytes;
    const int64_t after = checked_add(before, bytes_of(result));
    const int64_t peak =
        std::max(links_.empty() ? 0 : links_.back().peak_bytes, is_in_place ? before : after);
    links_.push_back({step.node().outputs[0], result, after, peak});
    for (const ValueId id : step.released) {
      links_.back().held_bytes -= bytes_of(tensor_of(id));
    }
  }

  /// Of the links in hand, with no kernel yet.
  ChainLaunch describe() {
    ChainLaunch launch{steps_.first(links_.size())};
    for (const Link& link : links_) {
      launch.outputs.push_back({link.result, no_buffer, link.value});
    }
    for (const Step& step : launch.steps) {
      for (const ValueId id : step.node().inputs) {
        if (id != no_value && maker_of(id) == nullptr &&
            std::ranges::count(launch.inputs, id, &AbstractTensor::value) == 0) {
          const bool stays = is_immediate(tensor_of(id)) || device_.kind == DeviceKind::cpu;
          launch.inputs.push_back(values_.on(stays ? Side::either : Side::device, id));
        }
      }
      for (const ValueId id : step.released) {
        const auto is_it = [&](const AbstractTensor& output) { return output.value == id; };
        if (std::erase_if(launch.outputs, is_it) == 0) {
          launch.released.push_back(id);
        }
      }
    }
    return launch;
  }

  /// Returns the bytes of the outputs that find no buffer.
  int64_t reuse_inputs(ChainLaunch& launch) {
    std::vector<ValueId> dying = launch.released;
    int64_t fresh_bytes = 0;
    for (AbstractTensor& output : launch.outputs) {
      const auto found =
          std::ranges::find_if(dying, [&](ValueId id) { return may_take_over(id, output.tensor); });
      if (found == dying.end()) {
        fresh_bytes = checked_add(fresh_bytes, static_cast<int64_t>(output.tensor.byte_count()));
      } else {
        output.buffer = values_[*found].buffer;
        dying.erase(found);
      }
    }
    return fresh_bytes;
  }

  /// The launch that can apply the chain to its own result, or null.
  Instruction::Launch* host_for(const ChainLaunch& launch) {
    const auto is_streamed = [&](const AbstractTensor& input) {
      return fit_ != nullptr && fit_->streamed.contains(input.value);
    };
    if (engine_->bind_loop == nullptr || launch.outputs.size() > 1 ||
        std::ranges::any_of(launch.inputs, is_streamed)) {
      return nullptr;
    }
    Instruction::Launch* host = builder_.launch_that_just_made(launch.outputs[0].buffer);
    const bool accepts = host != nullptr && !host->joined &&
                         (host->operation->node().engine->accepts & fused::chain) != 0;
    return accepts ? host : nullptr;
  }

  std::optional<ChainLaunch> try_to_bind(ThreadPool& threads) {
    ChainLaunch launch = describe();
    if (launch.outputs.empty() || launch.outputs.back().value != links_.back().value ||
        reuse_inputs(launch) > links_.back().peak_bytes) {
      return std::nullopt;
    }
    launch.host = host_for(launch);
    if (launch.host == nullptr && links_.size() == 1) {
      return std::nullopt;
    }
    Chain chain;
    std::vector<const Tensor*> inputs;
    std::vector<Tensor> outputs;
    for (const Step& step : launch.steps) {
      chain.nodes.push_back(&step.node());
    }
    for (const Link& link : links_) {
      chain.types.push_back(link.result.type());
    }
    for (const AbstractTensor& input : launch.inputs) {
      chain.inputs.push_back(input.value);
      inputs.push_back(&input.tensor);
    }
    for (const AbstractTensor& output : launch.outputs) {
      chain.outputs.push_back(output.value);
      outputs.push_back(output.tensor);
    }
    const KernelShapes shapes(Inputs(inputs), outputs, threads);
    if (launch.host != nullptr) {
      launch.loop = engine_->bind_loop(chain, shapes).value_or(nullptr);
    } else {
      launch.kernel = engine_->bind(chain, shapes).value_or(BoundKernel());
    }
    return launch.loop || launch.kernel.run ? std::optional(std::move(launch)) : std::nullopt;
  }

  std::span<const Step> steps_;
  const ChainEngine* engine_;
  Device device_;
  AbstractValues& values_;
  StageBuilder& builder_;
  const Fit* fit_;
  /// For the first so many of the steps.
  std::vector<Link> links_;
};

}  // namespace

std::optional<ChainLaunch> find_chain(std::span<const Step> steps, Device device,
                                      AbstractValues& values, StageBuilder& builder,
                                      ThreadPool& threads, const Fit* fit) {
  if (!steps.front().node().may_chain) {
    return std::nullopt;
  }
  steps = steps.first(std::min(steps.size(), most_steps_of_a_chain));
  return ChainFinder(steps, device, values, builder, fit).find(threads);
}

}  // namespace tare::internal
