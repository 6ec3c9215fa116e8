// A depthwise Conv and its 1x1 neighbours, a few rows at a time. What lies between them is only
// ever in each thread's scratch, and so in its cache.
#include <cstring>

#include "core/graph/separable_inputs.h"
#include "core/op/engine.h"
#include "ops/conv/pointwise_weights.h"
#include "ops/cpu/depthwise.h"
#include "ops/cpu/gemm_blocks.h"
#include "ops/elementwise/chain_program.h"
#include "ops/elementwise/patch_loops_cpu.h"

namespace tare::internal {
namespace {

/// What follows a layer that is not the last.
class InnerActivation {
 public:
  InnerActivation(const Node& node, const std::string& key) {
    if (const auto* fused = node.find<Floats>(key + "_epilogue")) {
      fused_ = {static_cast<Activation::Kind>(fused->at(0)), fused->at(1), fused->at(2)};
    }
    if (const auto op = node.attribute<std::string>(key + "_activation", ""); !op.empty()) {
      unary_ = applying_its_operator({.op = op});
    }
  }

  FloatEpilogue epilogue(const float* bias) const { return {.bias = bias, .activation = fused_}; }

  /// For the part that no epilogue does.
  void apply(float* values, int64_t count) const {
    if (unary_) {
      patch_loop(unary_->operator_index)(
          {{values, 0, false}, {}, {}, values, 1, count, unary_->expression.data()});
    }
  }

 private:
  Activation fused_;
  std::optional<ChainInstruction> unary_;
};

/// How the output's rows are cut: into strips for the threads, and those into steps.
struct Strips {
  Window window;
  int64_t channels;
  int64_t for_each_image;
  int64_t step_rows;
  /// The floats of a thread's expanded and filtered rows.
  int64_t expanded_size;
  int64_t filtered_size;

  Strips(const Window& its_window, const KernelShapes& shapes)
      : window(its_window), channels(shapes.input(separable_input::filters).shape()[0]) {
    constexpr int64_t cached_floats = 49152;
    // A strip expands the rows around it again, so it must not be too short.
    constexpr int64_t shortest_strip = 4;
    const WindowAxis& down = window.height;
    for_each_image =
        std::min(ceil_divide<int64_t>(shapes.threads().size(), shapes.input(0).shape()[0]),
                 ceil_divide(down.output, shortest_strip));
    const int64_t row_size = checked_multiply(window.width.input, channels);
    step_rows = std::clamp<int64_t>(cached_floats / std::max<int64_t>(row_size, 1) / down.stride, 1,
                                    down.output);
    const auto size_if = [&](size_t input, int64_t rows, int64_t width) {
      return shapes.inputs().has(input) ? round_up(checked_multiply(rows, width * channels), 16)
                                        : 0;
    };
    expanded_size = size_if(separable_input::expansion,
                            std::min((step_rows - 1) * down.stride + down.extent(), down.input),
                            window.width.input);
    filtered_size = size_if(separable_input::projection, step_rows, window.width.output);
  }
};

class SeparableConvolution final : public Kernel {
 public:
  explicit SeparableConvolution(const Node& node)
      : attributes_(node), after_expansion_(node, "expansion"), after_filters_(node, "filters") {}

  void prepare(Preparation& preparation) override {
    namespace at = separable_input;
    slots_[at::filters] = preparation.pack(
        at::filters, "depthwise", DataType::float32,
        preparation.constant(at::filters)->shape.element_count(),
        [](const Tensor& raw, Tensor& packed) { pack_depthwise(raw, elements<float>(packed)); });
    for (const size_t input : {at::expansion, at::projection}) {
      slots_[input] =
          preparation.constant(input) != nullptr ? pack_pointwise(preparation, input) : 0;
    }
  }

  BoundKernel bind(const KernelShapes& shapes) const override {
    const Strips strips(attributes_.over(shapes.input(0).shape(), shapes.input(1).shape()), shapes);
    const int64_t own = strips.expanded_size + strips.filtered_size;
    const int64_t size = checked_multiply<int64_t>(own, shapes.threads().size());
    const auto run = [this, strips, own, size](KernelContext& context) {
      auto* scratch = context.scratch<float>(size);
      context.threads().for_each(context.input(0).shape()[0] * strips.for_each_image,
                                 [&](int64_t strip, int worker) {
                                   convolve_strip(strips, strip, context, scratch + worker * own);
                                 });
    };
    return {run, scratch_for<float>(size)};
  }

 private:
  struct Rows {
    int64_t begin;
    int64_t end;

    int64_t count() const { return end - begin; }
  };

  const float* packed(const KernelContext& context, size_t input) const {
    return elements<float>(context.packed(slots_[input]));
  }
  static const float* bias_of(const KernelContext& context, size_t weights) {
    return elements_or_null<float>(context.inputs().find(weights + 1));
  }

  void convolve_strip(const Strips& strips, int64_t strip, const KernelContext& context,
                      float* scratch) const {
    const WindowAxis& down = strips.window.height;
    const int64_t image = strip / strips.for_each_image;
    const int64_t place = strip % strips.for_each_image;
    const int64_t end = down.output * (place + 1) / strips.for_each_image;
    const Images<const float> input = images_in(context.input(0));
    Rows held{0, 0};
    for (int64_t y = down.output * place / strips.for_each_image; y < end; y += strips.step_rows) {
      const Rows rows{y, std::min(y + strips.step_rows, end)};
      const Rows read{
          std::clamp<int64_t>(down.position(y, 0), 0, down.input),
          std::clamp<int64_t>(down.position(rows.end - 1, down.kernel - 1) + 1, 0, down.input)};
      const float* source = input.data + input.offset(image, read.begin, 0);
      if (context.inputs().has(separable_input::expansion)) {
        expand(context, source, strips.channels, std::exchange(held, read), read, scratch);
        source = scratch;
      }
      // The rows in hand are an image of their own, with the padding that is left above them.
      Window window = strips.window;
      window.height.pad_before += read.begin - y * down.stride;
      window.height.input = read.count();
      filter_and_project(context, {source, 1, read.count(), input.width, strips.channels}, window,
                         image, rows, scratch + strips.expanded_size);
    }
  }

  /// Makes `expanded` go from the rows `held` to the rows `wanted`, at whose first `source` is.
  void expand(const KernelContext& context, const float* source, int64_t channels, Rows held,
              Rows wanted, float* expanded) const {
    const Images<const float> input = images_in(context.input(0));
    const int64_t row_size = input.width * channels;
    const int64_t kept = std::max<int64_t>(held.end - wanted.begin, 0);
    if (kept > 0) {
      std::memmove(expanded, expanded + (held.count() - kept) * row_size,
                   kept * row_size * sizeof(float));
    }
    const int64_t pixels = (wanted.count() - kept) * input.width;
    for (int64_t first = 0; first < pixels; first += block_pixels) {
      const Gemm gemm{
          .rows = std::min(block_pixels, pixels - first),
          .depth = input.channels,
          .columns = channels,
          .a = source + input.offset(0, kept, first),
          .a_stride = input.channels,
          .b = packed(context, separable_input::expansion),
          .c = expanded + kept * row_size + first * channels,
          .c_stride = channels,
          .epilogue = after_expansion_.epilogue(bias_of(context, separable_input::expansion))};
      multiply_and_chain(gemm);
      after_expansion_.apply(gemm.c, gemm.rows * channels);
    }
  }

  void filter_and_project(const KernelContext& context, const Images<const float>& source,
                          const Window& window, int64_t image, Rows rows, float* filtered) const {
    const bool projects = context.inputs().has(separable_input::projection);
    const Images<float> output = images_in(context.output(0));
    const int64_t start = output.offset(image, rows.begin, 0);
    FloatEpilogue last = FloatEpilogue::of(context);
    last.bias = bias_of(context, projects ? separable_input::projection : separable_input::filters);
    last.residual = last.residual != nullptr ? last.residual + start : nullptr;
    const Depthwise job{
        source,
        {projects ? filtered : output.data + start, 1, rows.count(), output.width, source.channels},
        window,
        packed(context, separable_input::filters),
        projects ? after_filters_.epilogue(bias_of(context, separable_input::filters)) : last};
    for (int64_t row = 0; row < rows.count(); ++row) {
      convolve_depthwise_row(job, {0, row, 0, output.width});
      float* const values = job.output.data + job.output.offset(0, row, 0);
      after_filters_.apply(values, output.width * source.channels);
      job.epilogue.apply_chain(values, output.width * source.channels);
    }
    if (projects) {
      multiply_and_chain({.rows = rows.count() * output.width,
                          .depth = source.channels,
                          .columns = output.channels,
                          .a = filtered,
                          .a_stride = source.channels,
                          .b = packed(context, separable_input::projection),
                          .c = output.data + start,
                          .c_stride = output.channels,
                          .epilogue = last});
    }
  }

  /// So that an activation finds them in the first cache.
  static constexpr int64_t block_pixels = 48;

  WindowAttributes attributes_;
  InnerActivation after_expansion_;
  InnerActivation after_filters_;
  /// By input.
  std::array<size_t, separable_input::count> slots_{};
};

TARE_ENGINE =
    EngineBuilder("tare.SeparableConv", DeviceKind::cpu, create_kernel<SeparableConvolution>)
        .named("rows", 10)
        .types(Float32Type::values)
        .layouts(Reads::channels_last, Writes::like_input)
        .packs(separable_input::filters)
        .packs(separable_input::expansion)
        .packs(separable_input::projection)
        .accepts(fused::residual | fused::activation | fused::chain);

}  // namespace
}  // namespace tare::internal
