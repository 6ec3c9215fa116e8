#include "core/import/onnx/onnx_import.h"

#include <algorithm>
#include <list>
#include <unordered_map>
#include <unordered_set>
#include <utility>

#include "core/base/monotonic_table.h"
#include "core/graph/list_constant.h"
#include "core/import/caffe2/translation.h"
#include "core/import/onnx/named_constants.h"
#include "core/import/onnx/node_order.h"
#include "core/import/onnx/onnx_functions.h"
#include "core/import/onnx/onnx_outline.h"
#include "core/import/onnx/onnx_ports.h"
#include "core/import/onnx/onnx_tensors.h"
#include "core/tensor/views.h"

namespace tare::internal {
namespace {

/// Before this version every initializer had to be listed as an input, so the list means nothing.
constexpr int64_t first_version_with_defaults = 4;

/// Later on, Resize aligns corners by a fractional length, which PyTorch's exporters never mean.
constexpr int64_t last_opset_with_whole_lengths = 18;

using Opsets = std::unordered_map<std::string, int64_t>;

/// `inherited` fills in the domains that the list leaves out.
Opsets read_opsets(const google::protobuf::RepeatedPtrField<tare_onnx::OperatorSet>& sets,
                   Opsets inherited) {
  for (const tare_onnx::OperatorSet& set : sets) {
    inherited[domain_of(set.domain())] = set.version();
  }
  TARE_CHECK_SUPPORTED(inherited[""] <= newest_opset,
                       "the model uses opset {}, and tare knows those up to {}; export it with "
                       "an older one",
                       inherited[""], newest_opset);
  return inherited;
}

ModelMetadata read_metadata(const tare_onnx::Model& proto) {
  ModelMetadata metadata{
      .producer_name = proto.producer_name(),
      .producer_version = proto.producer_version(),
      .domain = proto.domain(),
      .version = proto.has_model_version() ? std::optional(proto.model_version()) : std::nullopt,
      .description = proto.doc_string(),
      .graph_name = proto.graph().name(),
      .graph_description = proto.graph().doc_string()};
  for (const tare_onnx::Pair& entry : proto.metadata_props()) {
    metadata.properties[entry.key()] = entry.value();
  }
  return metadata;
}

/// The value of a Constant node.
ConstantPointer constant_in(const Node& node) {
  TARE_CHECK_MODEL(node.attributes.size() == 1, "expected one attribute");
  if (const auto* tensor = node.find<ConstantPointer>("value")) {
    return *tensor;
  }
  if (const auto* number = node.find<float>("value_float")) {
    return list_constant(Floats{*number}, {});
  }
  if (const auto* number = node.find<int64_t>("value_int")) {
    return list_constant(Integers{*number}, {});
  }
  if (const auto* numbers = node.find<Floats>("value_floats")) {
    return list_constant(*numbers, {std::ssize(*numbers)});
  }
  const auto* numbers = node.find<Integers>("value_ints");
  TARE_CHECK_SUPPORTED(numbers != nullptr, "the attribute '{}' is not supported",
                       node.attributes.begin()->first);
  return list_constant(*numbers, {std::ssize(*numbers)});
}

class Importer {
 public:
  explicit Importer(const std::shared_ptr<const File>& file)
      : proto_(read_model_outline(*file, arena_)), tensors_(file), functions_(proto_) {}

  Model run() && {
    TARE_CHECK_MODEL(proto_.has_graph() && !proto_.opset_import().empty(),
                     "expected an ONNX model, but it has no {}",
                     proto_.has_graph() ? "opset" : "graph");
    context_.opsets = read_opsets(proto_.opset_import(), {});
    model_.opset = context_.opsets[""];
    model_.metadata = read_metadata(proto_);
    model_.graph = read_graph(proto_.graph());
    flatten_ports(model_);
    model_.files = tensors_.files();
    if (context_.opsets.contains(std::string(caffe2::domain))) {
      free_picture_sizes();
    }
    return std::move(model_);
  }

  std::vector<std::string> external_files() && {
    read_graph(proto_.graph());
    return tensors_.external_locations();
  }

 private:
  using Scope = MonotonicMap<std::string, ValueId>;

  /// What the names in a node refer to. Each call of a function has its own.
  struct Context {
    Opsets opsets;
    std::list<Scope> scopes;
    /// The caller's name, for the front of those of nodes and values.
    std::string prefix;
    Attributes arguments;

    bool is_outermost() const { return scopes.size() == 1 && prefix.empty(); }
  };

  /// detectron2 declares the size that it traced, which Caffe2 never held anyone to.
  void free_picture_sizes() {
    for (Port& port : model_.inputs) {
      if (port.shape && port.shape->size() == 4 && !port.has_default) {
        (*port.shape)[2] = {{}, "height"};
        (*port.shape)[3] = {{}, "width"};
      }
    }
  }

  void bind(const std::string& name, ValueId id) {
    TARE_CHECK_MODEL(context_.scopes.back().emplace(name, id).second,
                     "the value '{}' is defined twice", name);
  }

  ValueId define(Value value) {
    const std::string name = std::exchange(value.name, context_.prefix + value.name);
    const ValueId id = model_.add_value(std::move(value));
    bind(name, id);
    return id;
  }

  void define_constant(const std::string& name, FunctionRef<ConstantPointer()> read) {
    const auto known = context_.scopes.back().find(name);
    const bool is_copy =
        known != context_.scopes.back().end() && constants_.contains(known->second);
    constants_.give(is_copy ? known->second : define({.name = name}), read);
  }

  /// Null if no scope has the name.
  const ValueId* find(const std::string& name) const {
    for (auto scope = context_.scopes.rbegin(); scope != context_.scopes.rend(); ++scope) {
      if (const auto found = scope->find(name); found != scope->end()) {
        return &found->second;
      }
    }
    return nullptr;
  }

  ValueId look_up(const std::string& name) const {
    const ValueId* id = find(name);
    TARE_CHECK_MODEL(id != nullptr, "nothing defines the value '{}'", name);
    constants_.check_readable(*id);
    return *id;
  }

  Graph read_graph(const tare_onnx::Graph& proto) {
    context_.scopes.emplace_back(proto.initializer_size() + proto.node_size());
    Graph graph;
    read_initializers(proto);
    for (const tare_onnx::ValueInfo& input : proto.input()) {
      read_input(input, graph);
    }
    read_nodes(proto.node(), graph);
    for (const tare_onnx::ValueInfo& output : proto.output()) {
      read_output(read_port(output), graph);
    }
    context_.scopes.pop_back();
    return graph;
  }

  void read_initializers(const tare_onnx::Graph& proto) {
    for (const tare_onnx::Tensor& tensor : proto.initializer()) {
      define_constant(tensor.name(), [&] { return tensors_.constant(tensor); });
    }
    for (const tare_onnx::SparseTensor& sparse : proto.sparse_initializer()) {
      const std::string& name = sparse.values().name();
      define_constant(name, [&]() -> ConstantPointer {
        fail(ErrorCode::unsupported, "tensor '{}': sparse initializers are not supported", name);
      });
    }
  }

  void read_input(const tare_onnx::ValueInfo& info, Graph& graph) {
    const bool outermost = context_.is_outermost();
    const auto known = context_.scopes.back().find(info.name());
    // A file that stores an initializer twice may list it twice as well.
    if (known != context_.scopes.back().end() && (constants_.is_unreadable(known->second) ||
                                                  inputs_with_defaults_.contains(known->second))) {
      return;
    }
    Port port = read_port(info);
    ConstantPointer fallback;
    if (known != context_.scopes.back().end() && model_.constant(known->second)) {
      if (!outermost || proto_.ir_version() < first_version_with_defaults) {
        return;
      }
      fallback = std::exchange(model_.values[known->second].constant, nullptr);
      port.type = fallback->type;
      port.has_default = true;
      graph.inputs.push_back(known->second);
      inputs_with_defaults_.insert(known->second);
    } else {
      graph.inputs.push_back(define({.name = port.name,
                                     .type = port.type,
                                     .container = {port.is_sequence, port.is_optional}}));
    }
    if (outermost) {
      TARE_CHECK_MODEL(port.type != DataType::undefined, "the input '{}' has no type", port.name);
      model_.inputs.push_back(std::move(port));
      model_.defaults.push_back(std::move(fallback));
    }
  }

  void read_output(Port port, Graph& graph) {
    try {
      graph.outputs.push_back(look_up(port.name));
      TARE_CHECK_MODEL(graph.outputs.back() != no_value,
                       "'{}' is an input that the call of a function leaves out", port.name);
    } catch (...) {
      rethrow_within("an output of the graph");
    }
    Shape& declared = graph.declared_shapes.emplace_back();
    for (const Dimension& dimension : port.shape.value_or(std::vector<Dimension>())) {
      declared.push_back(dimension.size.value_or(0));
    }
    if (context_.is_outermost()) {
      model_.outputs.push_back(std::move(port));
    }
  }

  void read_nodes(const google::protobuf::RepeatedPtrField<tare_onnx::Node>& nodes, Graph& graph) {
    const auto is_given = [&](const std::string& name) { return find(name) != nullptr; };
    for (const tare_onnx::Node* node : in_running_order(nodes, is_given)) {
      read_node(*node, graph);
    }
  }

  void read_node(const tare_onnx::Node& proto, Graph& graph) {
    const std::string domain = domain_of(proto.domain());
    Node node;
    node.name = proto.name().empty() && !proto.output().empty() ? proto.output(0) : proto.name();
    node.name.insert(0, context_.prefix);
    node.op = domain.empty() ? proto.op_type() : domain + "." + proto.op_type();
    node.opset = context_.opsets[domain];
    try {
      TARE_CHECK_MODEL(!proto.op_type().empty(), "it names no operator");
      TARE_CHECK_MODEL(!node.op.starts_with("tare."), "the domain 'tare' is reserved");
      for (const std::string& name : proto.input()) {
        node.inputs.push_back(name.empty() ? no_value : look_up(name));
      }
      if (node.op == "Constant") {
        read_constant(proto, node);
        return;
      }
      read_attributes(proto, node);
      if (const tare_onnx::Function* function = functions_.called_by(proto)) {
        inline_call(*function, proto, node, graph);
        return;
      }
      for (const std::string& name : proto.output()) {
        node.outputs.push_back(name.empty() ? no_value : define({.name = name}));
      }
      if (node.op == "Resize" && proto_.producer_name() == "pytorch") {
        node.opset = std::min(node.opset, last_opset_with_whole_lengths);
      }
      if (domain == caffe2::domain) {
        node.op = proto.op_type();
        caffe2::translate(node, model_, graph);
        return;
      }
    } catch (...) {
      rethrow_within(node.label());
    }
    graph.nodes.push_back(std::move(node));
  }

  void read_constant(const tare_onnx::Node& proto, Node& node) {
    TARE_CHECK_MODEL(proto.output_size() == 1 && !proto.output(0).empty(), "expected one output");
    TARE_CHECK_MODEL(std::ranges::none_of(proto.attribute(), &tare_onnx::Attribute::has_g),
                     "expected no nested graph");
    define_constant(proto.output(0), [&] {
      try {
        read_attributes(proto, node);
        return constant_in(node);
      } catch (...) {
        rethrow_within(fmt::format("constant '{}'", proto.output(0)));
      }
    });
  }

  /// `call` has its inputs and attributes.
  void inline_call(const tare_onnx::Function& function, const tare_onnx::Node& proto, Node& call,
                   Graph& graph) {
    TARE_CHECK_MODEL(proto.input_size() <= function.input_size() &&
                         proto.output_size() <= function.output_size(),
                     "the function has {} inputs and {} outputs, but the call has {} and {}",
                     function.input_size(), function.output_size(), proto.input_size(),
                     proto.output_size());
    const auto& defaults = function.attribute_proto();
    TARE_CHECK_SUPPORTED(
        call.bodies.empty() &&
            std::ranges::count(defaults, attribute_type::graph, &tare_onnx::Attribute::type) == 0,
        "a graph as a function's attribute is not supported");
    for (const tare_onnx::Attribute& fallback : defaults) {
      if (!call.attributes.contains(fallback.name())) {
        read_attribute(fallback, call);
      }
    }

    Context callers =
        std::exchange(context_, {read_opsets(function.opset_import(), context_.opsets),
                                 {},
                                 call.name + "/",
                                 call.attributes});
    context_.scopes.emplace_back(function.node_size());
    for (int index = 0; index < function.input_size(); ++index) {
      bind(function.input(index), call.input(index));
    }
    const auto first_of_its_own = static_cast<ValueId>(model_.values.size());
    read_nodes(function.node(), graph);
    for (int index = 0; index < proto.output_size(); ++index) {
      call.outputs.push_back(proto.output(index).empty() ? no_value
                                                         : look_up(function.output(index)));
    }
    context_ = std::move(callers);

    for (int index = 0; index < proto.output_size(); ++index) {
      if (!proto.output(index).empty()) {
        bind(proto.output(index), call.outputs[index]);
      }
      if (call.outputs[index] >= first_of_its_own) {
        model_.values[call.outputs[index]].name = context_.prefix + proto.output(index);
      }
    }
  }

  void read_attributes(const tare_onnx::Node& proto, Node& node) {
    const bool is_standard = domain_of(proto.domain()).empty();
    for (const tare_onnx::Attribute& attribute : proto.attribute()) {
      // ONNX leaves such names to the tool that wrote the file, and they mean nothing.
      if (!is_standard || !attribute.name().starts_with("__")) {
        read_attribute(attribute, node);
      }
    }
  }

  void read_attribute(const tare_onnx::Attribute& proto, Node& node) {
    if (!proto.ref_attr_name().empty()) {
      // Where the caller gives none, the operator's own default holds.
      if (const auto given = context_.arguments.find(proto.ref_attr_name());
          given != context_.arguments.end()) {
        node.attributes.emplace(proto.name(), given->second);
      }
      return;
    }
    Attribute value;
    switch (proto.type()) {
      case attribute_type::number:
        value = proto.f();
        break;
      case attribute_type::integer:
        value = proto.i();
        break;
      case attribute_type::text:
        value = proto.s();
        break;
      case attribute_type::tensor:
        value = node.op == "Constant" ? tensors_.constant(proto.t())
                                      : tensors_.lasting_constant(proto.t());
        break;
      case attribute_type::numbers:
        value = Floats(proto.floats().begin(), proto.floats().end());
        break;
      case attribute_type::integers:
        value = Integers(proto.ints().begin(), proto.ints().end());
        break;
      case attribute_type::texts:
        value = Strings(proto.strings().begin(), proto.strings().end());
        break;
      case attribute_type::graph:
        node.bodies.push_back(read_graph(proto.g()));
        node.bodies.back().role = proto.name();
        return;
      case attribute_type::type:
        value = read_type_attribute(proto.tp());
        break;
      default:
        // Left for the schema to refuse, so that `tare info` can still list the operator.
        value = std::monostate();
    }
    TARE_CHECK_MODEL(node.attributes.emplace(proto.name(), std::move(value)).second,
                     "the attribute '{}' is given twice", proto.name());
  }

  google::protobuf::Arena arena_;
  const tare_onnx::Model& proto_;
  OnnxTensors tensors_;
  OnnxFunctions functions_;
  Context context_;
  Model model_;
  NamedConstants constants_{model_};
  std::unordered_set<ValueId> inputs_with_defaults_;
};

}  // namespace

Model import_onnx(const std::shared_ptr<const File>& file) { return Importer(file).run(); }

std::vector<std::string> external_files_of(const std::shared_ptr<const File>& file) {
  return Importer(file).external_files();
}

}  // namespace tare::internal
