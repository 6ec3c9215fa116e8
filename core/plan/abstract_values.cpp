#include "core/plan/abstract_values.h"

#include <utility>

namespace tare::internal {
namespace {

Tensor relocated(const Tensor& like, Device device, const void* data = nullptr) {
  return {like.type(), like.shape(), const_cast<void*>(data), {}, device, like.layout()};
}

}  // namespace

AbstractValue& AbstractValues::find(ValueId id) {
  if (const auto found = values_.find(id); found != values_.end()) {
    return found->second;
  }
  const bool is_constant = is_present(executable_.constants.tensors[id]);
  return values_.emplace(id, is_constant ? of_constant(id) : of_earlier_value(id)).first->second;
}

AbstractValue AbstractValues::of_constant(ValueId id) {
  const ValueTable& constants = executable_.constants;
  const Tensor& tensor = constants.tensors[id];
  // A plan loads just these, and has to know what a run knows.
  const bool is_known =
      is_on_host(tensor) && has_values(tensor) && tensor.element_count() <= small_elements;
  AbstractValue value{{relocated(tensor, tensor.device(), is_known ? tensor.data() : nullptr),
                       builder_.adopt({Reference::Place::weight, id}, false), id},
                      is_known};
  if (!constants.mirrors.empty() && is_present(constants.mirrors[id])) {
    value.mirror = builder_.adopt({Reference::Place::weight_mirror, id}, false);
  }
  return value;
}

AbstractValue AbstractValues::of_earlier_value(ValueId id) {
  const ValueFacts facts = before_.facts(id);
  return {{facts.placeholder,
           builder_.adopt({Reference::Place::value, id}, facts.may_be_overwritten), id},
          facts.is_known,
          id,
          facts.has_mirror ? builder_.adopt({Reference::Place::mirror, id}, false) : no_buffer};
}

AbstractTensor AbstractValues::read(ValueId id) {
  const AbstractValue& value = find(id);
  const Tensor& constant = executable_.constants.tensors[id];
  const void* data = value.tensor.data();
  if (is_present(constant) && value.buffer != no_buffer) {
    data = (is_on_host(constant) ? constant : executable_.constants.mirrors[id]).data();
  } else if (value.origin != no_value) {
    data = before_.elements(value.origin);
  }
  const Tensor literal = relocated(value.tensor, {}, data);
  return {has_values(literal) ? literal : Tensor(), no_buffer, id};
}

AbstractTensor AbstractValues::on(Side side, ValueId id) {
  AbstractValue& value = find(id);
  if (side == Side::either || is_on_host(value.tensor) == (side == Side::host)) {
    return value;
  }
  AbstractTensor mirror{relocated(value.tensor, side == Side::host ? Device() : executable_.device),
                        value.mirror, id, 0, true};
  if (mirror.buffer != no_buffer || mirror.tensor.element_count() == 0) {
    return mirror;
  }
  if (is_present(executable_.constants.tensors[id])) {
    return value;  // It is on every side that reads it, so this kernel has packed it.
  }
  mirror.buffer = value.mirror = builder_.allocate(mirror.tensor, {Reference::Place::mirror, id});
  builder_.emit(Instruction::Copy{builder_.add_operand(value), builder_.add_operand(mirror)});
  is_downloading_ = is_downloading_ || side == Side::host;
  return mirror;
}

void AbstractValues::await_downloads() {
  if (std::exchange(is_downloading_, false)) {
    builder_.emit(Instruction::Wait{});
  }
}

void AbstractValues::define(const AbstractTensor& abstract, bool is_known) {
  values_.emplace(abstract.value, AbstractValue{abstract, is_known});
  defined_.push_back(abstract.value);
}

void AbstractValues::define_view(ValueId id, ValueId source, const Tensor& like) {
  const AbstractValue& viewed = find(source);
  builder_.add_user(viewed.buffer);
  define({relocated(like, viewed.tensor.device(), viewed.tensor.data()), viewed.buffer, id,
          viewed.offset},
         viewed.is_known);
  values_[id].origin = viewed.origin;
}

void AbstractValues::release(ValueId id) {
  if (const auto released = values_.extract(id)) {
    builder_.drop_user(released.mapped().mirror);
    builder_.drop_user(released.mapped().buffer);
  } else {
    builder_.emit(Instruction::Release{{Reference::Place::value, id}});
  }
}

AbstractValue AbstractValues::take_out(ValueId id) {
  find(id);
  return values_.extract(id).mapped();
}

std::vector<StageBuilder::Result> AbstractValues::results() const {
  std::vector<StageBuilder::Result> results;
  ValueSet seen;  // Each band defines a value again.
  for (const ValueId id : defined_) {
    if (const auto found = values_.find(id); found != values_.end() && seen.insert(id).second) {
      const AbstractValue& value = found->second;
      results.push_back(
          {value, value.is_known && value.tensor.element_count() <= most_known_elements});
    }
  }
  return results;
}

}  // namespace tare::internal
