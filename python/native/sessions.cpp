// Binds sessions and their plans.
#include <nanobind/ndarray.h>

#include "core/tensor/floats.h"
#include "python/native/arrays.h"
#include "python/native/bindings.h"
#include "python/native/callbacks.h"
#include "python/native/interruption.h"

namespace tare::python {
namespace {

using namespace nb::literals;
using HeldSession = Dropped<Session>;
using HeldReplicas = Dropped<MirroredSession>;
using Sizes = std::map<std::string, std::vector<int64_t>>;

ShapeMap to_shapes(const Sizes& sizes) {
  ShapeMap shapes;
  for (const auto& [name, axes] : sizes) {
    shapes.emplace(name, Shape(axes));
  }
  return shapes;
}

void make_options(SessionOptions* options, int threads, std::optional<uint64_t> memory_limit,
                  const std::string& allocator, const Sizes& expected_shapes, bool optimize,
                  bool allow_tf32, std::optional<double> timeout, bool graphs,
                  const std::string& precision, const std::vector<std::string>& keep_float32,
                  bool fit, const std::optional<std::filesystem::path>& weights_cache,
                  bool map_weights, std::optional<uint64_t> seed,
                  const std::vector<std::string>& outputs) {
  std::construct_at(options,
                    SessionOptions{.threads = threads,
                                   .memory_limit = memory_limit,
                                   .allocator = allocator,
                                   .expected_shapes = to_shapes(expected_shapes),
                                   .optimize = optimize,
                                   .allow_tf32 = allow_tf32,
                                   .timeout = std::optional<std::chrono::duration<double>>(timeout),
                                   .graphs = graphs,
                                   .precision = internal::precision_named(precision),
                                   .keep_float32 = keep_float32,
                                   .fit = fit,
                                   .weights_cache = weights_cache.value_or(""),
                                   .map_weights = map_weights,
                                   .seed = seed,
                                   .outputs = outputs});
}

nb::object describe_dimension(const Dimension& dimension) {
  if (dimension.size) {
    return nb::int_(*dimension.size);
  }
  return dimension.name.empty() ? nb::none() : nb::cast(dimension.name);
}

nb::object describe_port(const Port& port) {
  const nb::object shape =
      port.shape ? nb::object(nb::tuple(list_of(*port.shape, describe_dimension))) : nb::none();
  return record("name"_a = port.name, "dtype"_a = name_of(port.type), "shape"_a = shape,
                "has_default"_a = port.has_default, "is_sequence"_a = port.is_sequence,
                "is_optional"_a = port.is_optional);
}

nb::object describe_plan(const HeldSession& session, const Sizes& shapes) {
  const MemoryPlan plan = without_gil([&] { return session->plan(to_shapes(shapes)); });
  const auto names = [](const std::vector<std::string>& nodes) {
    return nb::tuple(nb::cast(nodes));
  };
  return record("weights_bytes"_a = plan.weights_bytes, "inputs_bytes"_a = plan.inputs_bytes,
                "arena_bytes"_a = plan.arena_bytes, "lower_bound_bytes"_a = plan.lower_bound_bytes,
                "loading_bytes"_a = plan.loading_bytes, "total_bytes"_a = plan.total_bytes,
                "least_bytes"_a = plan.least_bytes, "exact"_a = plan.exact,
                "bounded_nodes"_a = names(plan.bounded_nodes),
                "unbounded_nodes"_a = names(plan.unbounded_nodes),
                "lean_nodes"_a = names(plan.lean_nodes), "peak_node"_a = plan.peak_node,
                "streamed_bytes"_a = plan.streamed_bytes,
                "banded_nodes"_a = names(plan.banded_nodes));
}

/// A model's text is not always UTF-8, and that is no reason to refuse it.
nb::object lenient_text(const std::string& text) {
  return nb::bytes(text.data(), text.size()).attr("decode")("utf-8", "replace");
}

nb::object describe_metadata(const HeldSession& session) {
  const ModelMetadata& metadata = session->metadata();
  nb::dict properties;
  for (const auto& [key, value] : metadata.properties) {
    properties[lenient_text(key)] = lenient_text(value);
  }
  return record("producer_name"_a = lenient_text(metadata.producer_name),
                "producer_version"_a = lenient_text(metadata.producer_version),
                "domain"_a = lenient_text(metadata.domain), "version"_a = metadata.version,
                "description"_a = lenient_text(metadata.description),
                "graph_name"_a = lenient_text(metadata.graph_name),
                "graph_description"_a = lenient_text(metadata.graph_description),
                "properties"_a = properties);
}

nb::object describe_memory(const HeldSession& session) {
  const MemoryUsage usage = session->memory();
  return record("used_bytes"_a = usage.used_bytes, "peak_bytes"_a = usage.peak_bytes,
                "limit_bytes"_a = usage.limit_bytes);
}

void load(HeldSession* session, const std::filesystem::path& model, std::string_view device,
          SessionOptions options) {
  options.device = Device::parse(device);
  std::construct_at(session, without_gil([&] { return Session(model, options); }));
}

using Bytes = nb::ndarray<const uint8_t, nb::ndim<1>, nb::c_contig, nb::device::cpu>;

void load_bytes(HeldSession* session, const Bytes& model, std::string_view device,
                SessionOptions options) {
  options.device = Device::parse(device);
  const auto bytes = std::as_bytes(std::span(model.data(), model.size()));
  std::construct_at(session, without_gil([&] { return Session(bytes, options); }));
}

nb::dict run(const HeldSession& session, const nb::dict& inputs, bool outputs_on_device,
             const nb::dict& output_buffers, nb::handle cancel) {
  const TensorMap tensors = to_tensors(inputs);
  const TensorMap buffers = to_buffers(output_buffers);
  const auto results = interruptibly(cancel, [&](const ShouldStop& should_stop) {
    return session->run(tensors, {.outputs_on_device = outputs_on_device,
                                  .output_buffers = buffers,
                                  .should_stop = should_stop});
  });
  nb::dict outputs;
  for (const Port& port : session->outputs()) {
    outputs[nb::cast(port.name)] = to_array(results->at(port.name));
  }
  return outputs;
}

void load_mirrored(HeldReplicas* session, const std::filesystem::path& model,
                   const std::vector<std::string>& devices, const SessionOptions& options) {
  Strategy strategy;
  for (const std::string& device : devices) {
    strategy.devices.push_back(Device::parse(device));
  }
  std::construct_at(session,
                    without_gil([&] { return MirroredSession(model, strategy, options); }));
}

nb::dict to_arrays(const TensorMap& tensors) {
  nb::dict arrays;
  for (const auto& [name, tensor] : tensors) {
    arrays[nb::cast(name)] = to_array(tensor);
  }
  return arrays;
}

nb::list run_each(const HeldReplicas& session, const nb::list& requests) {
  std::vector<TensorMap> inputs;
  for (const nb::handle request : requests) {
    inputs.push_back(to_tensors(nb::cast<nb::dict>(request)));
  }
  const auto run_all = [&](const ShouldStop& should_stop) {
    return session->run_each(inputs, should_stop);
  };
  return list_of(*interruptibly(nb::none(), run_all), to_arrays);
}

nb::dict run_split(const HeldReplicas& session, const nb::dict& batch, int axis) {
  const TensorMap inputs = to_tensors(batch);
  return to_arrays(*interruptibly(nb::none(), [&](const ShouldStop& should_stop) {
    return session->run_split(inputs, axis, should_stop);
  }));
}

}  // namespace

void bind_sessions(nb::module_& module) {
  nb::class_<SessionOptions>(module, "SessionOptions")
      .def("__init__", make_options, "threads"_a, "memory_limit"_a.none(), "allocator"_a,
           "expected_shapes"_a, "optimize"_a, "allow_tf32"_a, "timeout"_a.none(), "graphs"_a,
           "precision"_a, "keep_float32"_a, "fit"_a, "weights_cache"_a.none(), "map_weights"_a,
           "seed"_a.none(), "outputs"_a);

  nb::class_<HeldSession>(module, "Session")
      .def("__init__", load)
      .def("__init__", load_bytes)
      .def("metadata", describe_metadata)
      .def("inputs", [](const HeldSession& self) { return list_of(self->inputs(), describe_port); })
      .def("outputs",
           [](const HeldSession& self) { return list_of(self->outputs(), describe_port); })
      .def("run", run, "inputs"_a, "outputs_on_device"_a, "output_buffers"_a, "cancel"_a.none())
      .def("plan", describe_plan)
      .def("max_batch",
           [](const HeldSession& self, const Sizes& shapes) {
             return without_gil([&] { return self->max_batch(to_shapes(shapes)); });
           })
      .def("memory", describe_memory)
      .def("host_allocator", [](const HeldSession& self) { return self->host_allocator(); })
      .def("cpu_fallbacks", [](const HeldSession& self) { return self->cpu_fallbacks(); })
      .def("trim", [](const HeldSession& self) { self->trim(); }, nb::call_guard<ReleasedGil>());

  nb::class_<HeldReplicas>(module, "MirroredSession")
      .def("__init__", load_mirrored)
      .def("run_each", run_each)
      .def("run_split", run_split);
}

}  // namespace tare::python
