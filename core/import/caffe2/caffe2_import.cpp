#include "core/import/caffe2/caffe2_import.h"

#include <algorithm>
#include <set>
#include <unordered_map>

#include "core/base/check.h"
#include "core/import/caffe2/net.h"
#include "core/import/caffe2/translation.h"

namespace tare::internal {
namespace {

using caffe2::Net;
using caffe2::Operator;

Net read_named(const File& file) {
  try {
    return caffe2::read_net(file);
  } catch (...) {
    rethrow_within(file.path());
  }
}

bool computes(const Net& net) {
  return std::ranges::any_of(net.operators, [](const Operator& op) { return !op.inputs.empty(); });
}

class Importer {
 public:
  Model run(const std::shared_ptr<const File>& init_file,
            const std::shared_ptr<const File>& predict_file) && {
    const Net init = read_named(*init_file);
    const Net predict = read_named(*predict_file);
    TARE_CHECK_MODEL(computes(predict) || !computes(init),
                     "the two halves are swapped: {} holds the operators, and {} the weights",
                     init_file->path(), predict_file->path());
    TARE_CHECK_MODEL(computes(predict) && !predict.outputs.empty(),
                     "expected {} to be a predict net, but it has no {}", predict_file->path(),
                     computes(predict) ? "external_output" : "operator that reads an input");
    TARE_CHECK_MODEL(!computes(init) || init.outputs != predict.outputs,
                     "expected {} to hold the weights, but it is a predict net too",
                     init_file->path());
    model_.opset = caffe2::translated_opset;
    model_.metadata.producer_name = "Caffe2";
    for (const auto& [key, argument] : predict.arguments) {
      if (const auto* text = std::get_if<std::string>(&argument)) {
        model_.metadata.properties[key] = *text;
      } else if (const auto* integer = std::get_if<int64_t>(&argument)) {
        model_.metadata.properties[key] = std::to_string(*integer);
      }
    }

    note_reads(init, predict);
    add_operators(init, init_file);
    add_inputs(predict);
    add_operators(predict, predict_file);
    for (const std::string& name : predict.outputs) {
      model_.graph.outputs.push_back(look_up(name));
      model_.outputs.push_back({name});
    }
    return std::move(model_);
  }

 private:
  void note_reads(const Net& init, const Net& predict) {
    for (const Net* net : {&init, &predict}) {
      for (const Operator& op : net->operators) {
        read_.insert(op.inputs.begin(), op.inputs.end());
        if ((op.type == "BatchPermutation" || op.type == "Reshape") && op.inputs.size() > 1) {
          integer_types_[op.inputs[1]] = op.type == "Reshape" ? DataType::int64 : DataType::int32;
        }
      }
    }
    read_.insert(predict.outputs.begin(), predict.outputs.end());
  }

  ValueId look_up(const std::string& name) const {
    const auto found = latest_.find(name);
    TARE_CHECK_MODEL(
        found != latest_.end(),
        "neither net makes the blob '{}' before it is read; do the two halves belong together?",
        name);
    TARE_CHECK_SUPPORTED(!aliases_.contains(name) || aliases_.at(name)->contains(name),
                         "the blob '{}' is read after a write to one that shares its memory, "
                         "through AliasWithName",
                         name);
    return found->second;
  }

  /// A blob may be written many times, and each write is a value of its own.
  ValueId define(const std::string& name) {
    const int earlier = writes_[name]++;
    if (aliases_.contains(name)) {
      *aliases_[name] = {name};
    }
    return latest_[name] =
               model_.add_value({earlier == 0 ? name : fmt::format("{}#{}", name, earlier)});
  }

  /// In Caffe2 a later write to either blob may change the other, which values cannot express.
  void note_alias(const std::string& original, const std::string& alias) {
    if (!aliases_.contains(original)) {
      aliases_[original] = std::make_shared<std::set<std::string>>();
    }
    aliases_[alias] = aliases_[original];
    aliases_[alias]->insert({original, alias});
  }

  /// The external inputs list the weights too. A zoo's init net also makes a dummy for the picture,
  /// and may give im_info a default.
  void add_inputs(const Net& predict) {
    const auto first = std::ranges::find_if(predict.operators,
                                            [](const Operator& op) { return !op.inputs.empty(); });
    std::set<std::string> added;
    for (const std::string& name : predict.inputs) {
      const ConstantPointer made =
          latest_.contains(name) ? model_.constant(latest_[name]) : nullptr;
      const bool is_dummy =
          made && name == first->inputs.front() && (name == "data" || made->shape == Shape{1});
      const bool has_default = made && name == "im_info";
      if ((!latest_.contains(name) || is_dummy || has_default) && read_.contains(name) &&
          added.insert(name).second) {
        writes_.erase(name);
        const DataType type =
            integer_types_.contains(name) ? integer_types_[name] : DataType::float32;
        model_.values[model_.graph.inputs.emplace_back(define(name))].type = type;
        model_.inputs.push_back({.name = name, .type = type, .has_default = has_default});
        model_.defaults.push_back(has_default ? made : nullptr);
      }
    }
  }

  void add_operators(const Net& net, const std::shared_ptr<const File>& file) {
    for (const Operator& op : net.operators) {
      Node node{.name = op.name, .op = op.type, .attributes = op.arguments};
      try {
        add_operator(op, node, file);
      } catch (...) {
        node.name = node.name.empty() && !op.outputs.empty() ? op.outputs.front() : node.name;
        rethrow_within(fmt::format("{}: {}", file->path(), node.label()));
      }
    }
  }

  void add_operator(const Operator& op, Node& node, const std::shared_ptr<const File>& file) {
    for (const std::string& name : op.inputs) {
      node.inputs.push_back(look_up(name));
    }
    const bool is_alias = op.type == "AliasWithName" && !op.inputs.empty() && !op.outputs.empty();
    if (is_alias && op.outputs[0] != op.inputs[0]) {
      aliases_.erase(op.outputs[0]);  // It lets go of its memory, and writes nothing there.
    }
    for (const std::string& name : op.outputs) {
      node.outputs.push_back(node.outputs.empty() || read_.contains(name) ? define(name)
                                                                          : no_value);
    }
    if (is_alias) {
      note_alias(op.inputs[0], op.outputs[0]);
    }
    if (node.name.empty() && !node.outputs.empty()) {
      node.name = model_.values[node.outputs.front()].name;
    }
    if (const ConstantPointer constant = caffe2::constant_from(op, file)) {
      TARE_CHECK_MODEL(node.outputs.size() == 1, "expected one output");
      model_.values[node.outputs[0]].constant = constant;
      model_.values[node.outputs[0]].type = constant->type;
    } else {
      caffe2::translate(node, model_, model_.graph);
    }
  }

  Model model_;
  std::set<std::string> read_;
  std::unordered_map<std::string, DataType> integer_types_;
  std::unordered_map<std::string, ValueId> latest_;
  std::unordered_map<std::string, int> writes_;
  /// For a blob that shares memory, those of its group that no write has outdated.
  std::unordered_map<std::string, std::shared_ptr<std::set<std::string>>> aliases_;
};

}  // namespace

Model import_caffe2(const std::shared_ptr<const File>& init,
                    const std::shared_ptr<const File>& predict) {
  return Importer().run(init, predict);
}

}  // namespace tare::internal
