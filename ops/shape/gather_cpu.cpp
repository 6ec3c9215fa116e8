// Gather, GatherElements, GatherND and NonZero on the CPU.
#include <algorithm>

#include "core/op/engine.h"
#include "core/tensor/strided_walk.h"
#include "ops/shape/indices_cpu.h"

namespace tare::internal {
namespace {

/// Fills the output with blocks of the input; `source_of` says which goes in each place.
void gather_blocks(KernelContext& context, int64_t block, const auto& source_of) {
  Tensor& output = context.output(0);
  visit_by_size(output.type(), [&]<typename T>() {
    const T* in = elements<T>(context.input(0));
    T* out = elements<T>(output);
    context.threads().for_ranges(
        output.element_count() / block, block, [&](int64_t begin, int64_t end) {
          for (int64_t place = begin; place < end; ++place) {
            if (block == 1) {
              out[place] = in[source_of(place)];
            } else {
              std::copy_n(in + source_of(place) * block, block, out + place * block);
            }
          }
        });
  });
}

class GatherCpu : public Kernel {
 public:
  explicit GatherCpu(const Node& node) : axis_(node.attribute<int64_t>("axis", 0)) {}

  BoundKernel bind(const KernelShapes& shapes) const override {
    const Shape& data = shapes.input(0).shape();
    return {[split = AxisSplit(data, resolve_axis(axis_, data.rank()))](KernelContext& context) {
      const Indices indices(context.input(1));
      const int64_t count = context.input(1).element_count();
      gather_blocks(context, split.inner, [&](int64_t place) {
        return place / count * split.length + indices.at(place % count, split.length);
      });
    }};
  }

 private:
  int64_t axis_;
};

/// Leaves a constant table in a file, and reads only the rows that are asked for.
class GatherFromFile final : public GatherCpu {
 public:
  using GatherCpu::GatherCpu;

  static std::optional<std::string> unless_asked_for(const EngineRequest& request) {
    const Constant* table = request.constant(0);
    if (!request.named) {
      return "is for a table that does not fit in memory";
    }
    if (table == nullptr || table->shape.rank() < 2 || table->shape[0] < 2 ||
        request.node.attribute<int64_t>("axis", 0) != 0) {
      return "takes only the rows of a constant table";
    }
    return std::nullopt;
  }

  void prepare(Preparation& preparation) override { read_ = preparation.leave_in_file(0); }

  BoundKernel bind(const KernelShapes& shapes) const override {
    if (!read_) {
      return GatherCpu::bind(shapes);
    }
    const int64_t rows = shapes.input(0).shape()[0];
    return {[this, rows, bytes = shapes.input(0).byte_count() / rows](KernelContext& context) {
      const Indices indices(context.input(1));
      auto* output = elements<std::byte>(context.output(0));
      // A call to the system takes as long as a copy of some thousand elements.
      context.threads().for_ranges(
          context.input(1).element_count(), 4096, [&](int64_t begin, int64_t end) {
            for (int64_t place = begin; place < end; ++place) {
              read_(indices.at(place, rows) * bytes, bytes, output + place * bytes);
            }
          });
    }};
  }

 private:
  ReadPart read_;
};

class GatherNdCpu final : public Kernel {
 public:
  explicit GatherNdCpu(const Node& node) : batch_axes_(node.attribute<int64_t>("batch_dims", 0)) {}

  BoundKernel bind(const KernelShapes& shapes) const override {
    const Shape& data = shapes.input(0).shape();
    const Shape& tuples = shapes.input(1).shape();
    const auto first = static_cast<int>(batch_axes_);
    const auto last = static_cast<int>(first + tuples[tuples.rank() - 1]);
    const Shape axes = sub_shape(data, first, last);
    const int64_t tuples_in_batch = count_between(tuples, first, tuples.rank() - 1);
    const int64_t blocks_in_batch = axes.element_count();
    const int64_t block = count_between(data, last, data.rank());
    return {[=](KernelContext& context) {
      const Indices indices(context.input(1));
      gather_blocks(context, block, [&](int64_t place) {
        return place / tuples_in_batch * blocks_in_batch + indices.tuple_at(place, axes);
      });
    }};
  }

 private:
  int64_t batch_axes_;
};

class GatherElementsCpu final : public Kernel {
 public:
  explicit GatherElementsCpu(const Node& node) : axis_(node.attribute<int64_t>("axis", 0)) {}

  BoundKernel bind(const KernelShapes& shapes) const override {
    const Shape& data = shapes.input(0).shape();
    const Shape& output = shapes.output(0).shape();
    const int axis = resolve_axis(axis_, data.rank());
    Strides strides = strides_of(data);
    const int64_t step = std::exchange(strides[axis], 0);
    const StridedWalk<2> walk(output, {strides_of(output), strides});
    return {[walk, size = data[axis], step](KernelContext& context) {
      run(walk, size, step, context);
    }};
  }

 private:
  /// `size` and `step` are those of the data's axis that the indices choose along.
  static void run(const StridedWalk<2>& walk, int64_t size, int64_t step, KernelContext& context) {
    Tensor& output = context.output(0);
    const Indices indices(context.input(1));
    visit_by_size(output.type(), [&]<typename T>() {
      const T* data = elements<T>(context.input(0));
      context.threads().for_ranges(output.element_count(), 2, [&](int64_t begin, int64_t end) {
        walk.for_each_element(begin, end, [&](const StridedWalk<2>::Offsets& at) {
          elements<T>(output)[at[0]] = data[at[1] + indices.at(at[0], size) * step];
        });
      });
    });
  }

  int64_t axis_;
};

class NonZeroCpu final : public SimpleKernel {
 public:
  void run(KernelContext& context) const override {
    const Tensor& input = context.input(0);
    const Shape& shape = input.shape();
    AllTypes::visit(input.type(), [&]<typename T>() {
      const std::span values(elements<T>(input), input.element_count());
      const int64_t count = std::ranges::count_if(values, convert<bool, T>);
      context.output(0) = context.host().memory().make(DataType::int64, {shape.rank(), count});
      int64_t* coordinates = elements<int64_t>(context.output(0));
      for (int64_t position = 0, found = 0; found < count; ++position) {
        if (convert<bool>(values[position])) {
          int64_t rest = position;
          for (int axis = shape.rank() - 1; axis >= 0; --axis) {
            coordinates[axis * count + found] = rest % shape[axis];
            rest /= shape[axis];
          }
          ++found;
        }
      }
    });
  }
};

TARE_KERNEL(Gather, cpu, GatherCpu);
TARE_KERNEL(Gather, cpu, GatherFromFile).named("rows", 10).unless(GatherFromFile::unless_asked_for);
TARE_KERNEL(GatherND, cpu, GatherNdCpu);
TARE_KERNEL(GatherElements, cpu, GatherElementsCpu);
TARE_KERNEL(NonZero, cpu, NonZeroCpu);

}  // namespace
}  // namespace tare::internal
