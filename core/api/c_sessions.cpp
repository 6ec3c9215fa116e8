// The C interface to sessions and their plans.
#include "core/api/c_boundary.h"
#include "tare/session.h"

namespace {

using namespace tare;
using namespace tare::internal;

/// A session's inputs or outputs, with their sizes as arrays that C can point at.
class PortList {
 public:
  explicit PortList(std::span<const Port> ports) : ports_(ports) {
    for (const Port& port : ports) {
      std::vector<int64_t>& sizes = sizes_.emplace_back();
      for (const Dimension& dimension : port.shape.value_or(std::vector<Dimension>())) {
        sizes.push_back(dimension.size.value_or(-1));
      }
    }
  }

  tare_port at(size_t index) const {
    TARE_CHECK(index < ports_.size(), "the index is {}, but the model has {}", index,
               ports_.size());
    const Port& port = ports_[index];
    return {.type = static_cast<int32_t>(port.type),
            .rank = port.shape ? static_cast<int32_t>(sizes_[index].size()) : -1,
            .has_default = port.has_default ? 1 : 0,
            .sizes = sizes_[index].data(),
            .name = port.name.c_str()};
  }

 private:
  std::span<const Port> ports_;
  std::vector<std::vector<int64_t>> sizes_;
};

ShapeMap shapes_from_c(const tare_named_shape* first, size_t count, const char* parameter) {
  ShapeMap shapes;
  for (const auto& [name, sizes, rank] : array_at(first, count, parameter)) {
    TARE_CHECK(shapes.emplace(not_null(name, "name"), shape_from_c(sizes, rank)).second,
               "'{}' holds '{}' twice", parameter, name);
  }
  return shapes;
}

TensorMap tensors_from_c(const tare_named_tensor* first, size_t count, const char* parameter) {
  TensorMap tensors;
  for (const auto& [name, tensor] : array_at(first, count, parameter)) {
    TARE_CHECK(tensors.emplace(not_null(name, "name"), not_null(tensor, "tensor")->value).second,
               "'{}' holds '{}' twice", parameter, name);
  }
  return tensors;
}

std::vector<std::string> names_from_c(const char* const* first, size_t count,
                                      const char* parameter) {
  std::vector<std::string> names;
  for (const char* name : array_at(first, count, parameter)) {
    names.emplace_back(not_null(name, "name"));
  }
  return names;
}

SessionOptions from_c(const tare_session_options* options) {
  const tare_session_options given = read_options(options);
  return {
      .device = given.device != nullptr ? Device::parse(given.device) : Device(),
      .threads = given.threads,
      .memory_limit = unless_zero(given.memory_limit),
      .allocator = or_empty(given.allocator),
      .expected_shapes =
          shapes_from_c(given.expected_shapes, given.expected_shape_count, "expected_shapes"),
      .optimize = given.no_optimize == 0,
      .allow_tf32 = given.allow_tf32 != 0,
      .timeout = given.timeout_ms == 0
                     ? std::nullopt
                     : std::optional(std::chrono::duration<double, std::milli>(given.timeout_ms)),
      .graphs = given.no_graphs == 0,
      .precision = given.precision == 0 ? DataType::float32 : data_type_from_onnx(given.precision),
      .keep_float32 = names_from_c(given.keep_float32, given.keep_float32_count, "keep_float32"),
      .fit = given.fit != 0,
      .weights_cache = or_empty(given.weights_cache),
      .map_weights = given.map_weights != 0,
      .seed = given.seed != nullptr ? std::optional(*given.seed) : std::nullopt,
      .outputs = names_from_c(given.outputs, given.output_count, "outputs")};
}

RunOptions from_c(const tare_run_options* options) {
  const tare_run_options given = read_options(options);
  return {.stream = given.stream,
          .outputs_on_device = given.outputs_on_device != 0,
          .output_buffers =
              tensors_from_c(given.output_buffers, given.output_buffer_count, "output_buffers"),
          .should_stop = given.should_stop == nullptr ? ShouldStop() : [given] {
            return given.should_stop(given.stop_context) != 0;
          }};
}

tare_plan to_c(const MemoryPlan& plan) {
  return {.exact = plan.exact ? 1 : 0,
          .weights_bytes = plan.weights_bytes,
          .inputs_bytes = plan.inputs_bytes,
          .arena_bytes = plan.arena_bytes,
          .lower_bound_bytes = plan.lower_bound_bytes,
          .loading_bytes = plan.loading_bytes,
          .total_bytes = plan.total_bytes,
          .least_bytes = plan.least_bytes,
          .streamed_bytes = plan.streamed_bytes,
          .least_fit_bytes = plan.least_fit_bytes};
}

}  // namespace

struct tare_session {  // NOLINT(readability-identifier-naming): the C API's name.
  explicit tare_session(Session loaded)
      : value(std::move(loaded)), inputs(value.inputs()), outputs(value.outputs()) {
    for (const auto& [key, text] : value.metadata().properties) {
      properties.push_back({key.c_str(), text.c_str()});
    }
  }

  Session value;
  PortList inputs;
  PortList outputs;
  std::vector<tare_property> properties;
};

tare_status tare_session_create(const char* model, const tare_session_options* options,
                                tare_session** session) {
  return with_status(__func__, [&] {
    not_null(session, "session");
    *session = std::make_unique<tare_session>(Session(not_null(model, "model"), from_c(options)))
                   .release();
  });
}

tare_status tare_session_create_from_bytes(const void* model, size_t bytes,
                                           const tare_session_options* options,
                                           tare_session** session) {
  return with_status(__func__, [&] {
    not_null(session, "session");
    const std::span content = array_at(static_cast<const std::byte*>(model), bytes, "model");
    *session = std::make_unique<tare_session>(Session(content, from_c(options))).release();
  });
}

void tare_session_destroy(tare_session* session) {
  const std::unique_ptr<tare_session> owner(session);
}

tare_status tare_session_describe(const tare_session* session, tare_session_info* info) {
  return with_status(__func__, [&] {
    const Session& loaded = not_null(session, "session")->value;
    const MemoryUsage memory = loaded.memory();
    write_result({.input_count = static_cast<uint32_t>(loaded.inputs().size()),
                  .output_count = static_cast<uint32_t>(loaded.outputs().size()),
                  .cpu_fallback_count = static_cast<uint32_t>(loaded.cpu_fallbacks().size()),
                  .used_bytes = memory.used_bytes,
                  .peak_bytes = memory.peak_bytes,
                  .limit_bytes = memory.limit_bytes.value_or(0)},
                 info, "info");
  });
}

tare_status tare_session_input(const tare_session* session, size_t index, tare_port* port) {
  return with_status(__func__, [&] {
    write_result(not_null(session, "session")->inputs.at(index), port, "port");
  });
}

tare_status tare_session_output(const tare_session* session, size_t index, tare_port* port) {
  return with_status(__func__, [&] {
    write_result(not_null(session, "session")->outputs.at(index), port, "port");
  });
}

tare_status tare_session_metadata(const tare_session* session, tare_metadata* metadata) {
  return with_status(__func__, [&] {
    const ModelMetadata& said = not_null(session, "session")->value.metadata();
    write_result({.has_version = said.version ? 1 : 0,
                  .version = said.version.value_or(0),
                  .producer_name = said.producer_name.c_str(),
                  .producer_version = said.producer_version.c_str(),
                  .domain = said.domain.c_str(),
                  .description = said.description.c_str(),
                  .graph_name = said.graph_name.c_str(),
                  .graph_description = said.graph_description.c_str(),
                  .properties = session->properties.data(),
                  .property_count = session->properties.size()},
                 metadata, "metadata");
  });
}

tare_status tare_session_run(const tare_session* session, const tare_named_tensor* inputs,
                             size_t input_count, const tare_run_options* options,
                             tare_tensor** outputs, size_t output_count) {
  return with_status(__func__, [&] {
    const Session& loaded = not_null(session, "session")->value;
    TARE_CHECK(output_count == loaded.outputs().size(),
               "there is room for {} outputs, but the model has {}", output_count,
               loaded.outputs().size());
    const std::span places = array_at(outputs, output_count, "outputs");
    const TensorMap results =
        loaded.run(tensors_from_c(inputs, input_count, "inputs"), from_c(options));
    // The caller gets all of them or none.
    std::vector<std::unique_ptr<tare_tensor>> handles;
    handles.reserve(output_count);
    for (const Port& port : loaded.outputs()) {
      handles.push_back(std::make_unique<tare_tensor>(tare_tensor{results.at(port.name)}));
    }
    std::ranges::transform(handles, places.begin(), [](auto& handle) { return handle.release(); });
  });
}

tare_status tare_session_plan(const tare_session* session, const tare_named_shape* shapes,
                              size_t shape_count, tare_plan* plan) {
  return with_status(__func__, [&] {
    const Session& loaded = not_null(session, "session")->value;
    write_result(to_c(loaded.plan(shapes_from_c(shapes, shape_count, "shapes"))), plan, "plan");
  });
}

tare_status tare_session_max_batch(const tare_session* session, const tare_named_shape* shapes,
                                   size_t shape_count, int64_t* batch) {
  return with_status(__func__, [&] {
    const Session& loaded = not_null(session, "session")->value;
    *not_null(batch, "batch") = loaded.max_batch(shapes_from_c(shapes, shape_count, "shapes"));
  });
}

tare_status tare_plan_memory(const char* model, const tare_session_options* options,
                             tare_plan* plan) {
  return with_status(__func__, [&] {
    write_result(to_c(plan_memory(not_null(model, "model"), from_c(options))), plan, "plan");
  });
}

tare_status tare_max_batch(const char* model, const tare_session_options* options, int64_t* batch) {
  return with_status(__func__, [&] {
    *not_null(batch, "batch") = max_batch(not_null(model, "model"), from_c(options));
  });
}
