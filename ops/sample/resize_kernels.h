// Resize, for every device. Nearest copies in one pass; linear and cubic filter one axis at a time.
#pragma once

#include <cstring>

#include "ops/sample/resize_filter.h"
#include "ops/shape/remap_kernels.h"

namespace tare::internal {

struct NearestMap {
  ResizeSampling sampling;
  ResizeAxes axes;

  bool keeps(int axis) const { return axes[axis].is_unchanged(); }
  constexpr int64_t source_of(int axis, int64_t position) const {
    return sampling.nearest_source_of(axes[axis], position);
  }
};

template <typename On>
class NearestResize final : public Kernel {
 public:
  explicit NearestResize(const Node& node) : attributes_(node) {}

  BoundKernel bind(const KernelShapes& shapes) const override {
    uint64_t filler = 0;
    AllTypes::visit(shapes.input(0).type(), [&]<typename T>() {
      const T value = convert<T>(attributes_.sampling.extrapolation_value);
      std::memcpy(&filler, &value, sizeof value);
    });
    return bind_remap<On>(
        shapes, NearestMap{attributes_.sampling, attributes_.axes_of(shapes.inputs())}, filler);
  }

 private:
  ResizeAttributes attributes_;
};

/// One pass with its memory, whose elements have the output's type.
struct ResizePassJob {
  ResizePass pass;
  const ResizeTap* taps;
  float extrapolation_value;
  const void* input;
  void* output;
};

/// `filter` is the device's loop over one pass.
template <typename On, void (*filter)(KernelContext&, const ResizePassJob&)>
class FilteredResize final : public Kernel {
 public:
  explicit FilteredResize(const Node& node) : attributes_(node) {}

  BoundKernel bind(const KernelShapes& shapes) const override {
    std::vector<ResizePass> passes = resize_passes(attributes_, shapes.inputs());
    if (passes.empty()) {
      return bind_copy<On>(BlockMove::whole(shapes.input(0), shapes.output(0)));
    }
    uint64_t bytes = 0;
    for (const ResizePass& pass : passes) {
      bytes = checked_add(bytes, scratch_for<ResizeTap>(table_size(pass)));
      if (&pass != &passes.back()) {
        bytes = checked_add(bytes, scratch_for<std::byte>(result_bytes(pass, shapes)));
      }
    }
    return {[this, passes = std::move(passes)](KernelContext& context) { run(passes, context); },
            bytes};
  }

 private:
  static int64_t table_size(const ResizePass& pass) {
    return checked_multiply(pass.axis.output, pass.taps);
  }
  static int64_t result_bytes(const ResizePass& pass, const KernelShapes& shapes) {
    return checked_multiply(pass.output_size(),
                            static_cast<int64_t>(size_of(shapes.output(0).type())));
  }

  void run(const std::vector<ResizePass>& passes, KernelContext& context) const {
    const ResizeSampling& sampling = attributes_.sampling;
    const void* source = context.input(0).data();
    for (const ResizePass& pass : passes) {
      auto* taps = context.scratch<ResizeTap>(table_size(pass));
      On(context).for_each(pass.axis.output, 8 * pass.taps, FindResizeTaps{sampling, pass, taps});
      void* result = &pass == &passes.back()
                         ? context.output(0).data()
                         : context.scratch<std::byte>(result_bytes(pass, context));
      filter(context, {pass, taps, sampling.extrapolation_value, source, result});
      source = result;
    }
  }

  ResizeAttributes attributes_;
};

}  // namespace tare::internal
