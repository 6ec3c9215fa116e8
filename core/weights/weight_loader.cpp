#include "core/weights/weight_loader.h"

#include <algorithm>

namespace tare::internal {

class WeightLoader::ForNode final : public Preparation {
 public:
  ForNode(WeightLoader& loader, Operation& operation)
      : loader_(loader),
        slots_(operation.packed),
        node_(operation.node()),
        for_device_(operation.is_on_device()),
        is_packed_(node_.inputs.size()) {}

  bool is_packed(size_t input) const { return is_packed_[input]; }

  const Constant* constant(size_t input) const override {
    return loader_.model_.constant(node_.input(input)).get();
  }

  size_t pack(size_t input, std::string_view format, DataType type, int64_t count,
              Packer write) override {
    TARE_CHECK_AS(internal, slots_.size() < most_packed, "a kernel packs too many inputs");
    const Constant& raw = *constant(input);
    const auto load = [&](const TensorFactory& memory) {
      // What stays is allocated first, so that what goes leaves no hole.
      Tensor packed = memory.make(type, {count});
      write(raw.load(memory), packed);
      return packed;
    };
    const auto [packed, is_new] = loader_.packed_.try_emplace(
        {node_.inputs[input],
         fmt::format("{} of {}{}", format, name_of(type), for_device_ ? " on the device" : "")});
    if (is_new) {
      packed->second = loader_.pack(node_.inputs[input],
                                    {.type = type,
                                     .shape = {count},
                                     .load = load,
                                     .working_bytes = raw.loading_bytes(),
                                     .is_packed = true},
                                    for_device_ ? Side::device : Side::host, packed->first.second);
    }
    is_packed_[input] = true;
    slots_.push_back(packed->second);
    return slots_.size() - 1;
  }

  ReadPart leave_in_file(size_t input) override {
    is_packed_[input] = true;
    return loader_.leave_in_file(node_.inputs[input]);
  }

  Tensor load(const Constant& constant) override { return loader_.load(constant, Side::host); }
  ThreadPool& threads() override { return loader_.threads_; }

 private:
  WeightLoader& loader_;
  std::vector<ValueId>& slots_;
  const Node& node_;
  bool for_device_;
  std::vector<bool> is_packed_;
};

WeightLoader::WeightLoader(Model& model, WeightStore& store, ThreadPool& threads, bool has_device)
    : model_(model),
      has_device_(has_device),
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

ListedWeight& WeightLoader::add_to_list(ValueId id, const Constant& constant, Side side) {
  const uint64_t bytes = constant.byte_count();
  return list_.emplace_back(
      ListedWeight{.id = id,
                   .side = side,
                   .bytes = bytes,
                   .loading_bytes = constant.loading_bytes(),
                   .is_resident = constant.is_resident,
                   .filing_bytes = constant.read ? std::min(bytes, filing_piece_bytes)
                                                 : constant.loading_bytes(),
                   .may_be_filed = id != no_value && !constant.is_resident &&
                                   constant.shape.element_count() > small_elements});
}

Tensor WeightLoader::put(ValueId id, const Constant& constant, Side side) {
  add_to_list(id, constant, side);
  return store_.load(id, constant, side);
}

ValueId WeightLoader::pack(ValueId id, const Constant& packed, Side side,
                           const std::string& format) {
  const ValueId added = model_.add_value({.name = model_.values[id].name, .type = packed.type});
  constants_.tensors.push_back(put(added, packed, side));
  constants_.mirrors.resize(has_device_ ? constants_.tensors.size() : 0);
  list_.back().format = format;
  return added;
}

ReadPart WeightLoader::leave_in_file(ValueId id) {
  const auto [table, is_new] = tables_.try_emplace(id);
  if (is_new) {
    ListedWeight& listed = add_to_list(id, *model_.constant(id), Side::host);
    listed.may_be_filed = listed.is_table = true;
    table->second = store_.leave_in_file(id, *model_.constant(id));
  }
  return table->second;
}

std::vector<ListedWeight> WeightLoader::take_list() {
  for (ListedWeight& weight : list_) {
    weight.may_be_streamed = weight.may_be_filed && !weight.is_table &&
                             !must_stay_.contains(weight.id) &&
                             (weight.side == Side::device) == has_device_;
  }
  return std::move(list_);
}

void WeightLoader::load_output(ValueId id) {
  must_stay_.insert(id);
  load(id, false);
}

void WeightLoader::prepare(Operation& operation) {
  const Node& node = operation.node();
  ForNode preparation(*this, operation);
  operation.prepare(preparation);
  for (size_t index = 0; index < node.inputs.size(); ++index) {
    const Schema& schema = operation.schema();
    const unsigned flags = schema.input_flags(index);
    if (model_.constant(node.inputs[index]) &&
        (schema.is_view || !schema.shape_rule || node.engine->works_anywhere ||
         (flags & is::shape_source) != 0)) {
      must_stay_.insert(node.inputs[index]);
    }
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
    if (for_device && !has_device_) {
      if (constant->shape.element_count() <= most_embedded_elements) {
        load(id, false);
      } else if (!constants_.delegated.contains(id)) {
        constants_.delegated.emplace(id, put(no_value, *constant, Side::device));
      }
      return;
    }
    if (!is_loaded_[id]) {
      const bool is_large = constant->shape.element_count() > small_elements;
      tensor = put(id, *constant, for_device && is_large ? Side::device : Side::host);
      is_loaded_[id] = true;
    }
    if (is_on_host(tensor) == for_device && !is_present(constants_.mirrors[id])) {
      must_stay_.insert(id);
      constants_.mirrors[id] = put(id, *constant, for_device ? Side::device : Side::host);
    }
  } catch (...) {
    rethrow_within(fmt::format("tensor '{}'", model_.values[id].name));
  }
}

}  // namespace tare::internal
