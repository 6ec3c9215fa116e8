// What every engine of the CPU promises about the heap, as it binds and as it runs.
#include <gtest/gtest.h>

#include <algorithm>
#include <cstring>

#include "core/op/engine.h"
#include "tests/heap/counted_heap.h"

namespace tare::internal {
namespace {

struct KernelCase {
  std::string op;
  /// Placeholders, except for those that decide shapes.
  std::vector<Tensor> inputs;
  Attributes attributes;
  std::vector<DataType> output_types{DataType::float32};
};

template <typename T>
Tensor list_of(std::initializer_list<T> values) {
  Tensor tensor(data_type_of<T>, {std::ssize(values)});
  std::ranges::copy(values, elements<T>(tensor));
  return tensor;
}

/// Each has an axis of `length`, or longer.
std::vector<KernelCase> kernel_cases(int64_t length) {
  const auto floats = [](const Shape& shape) { return placeholder(DataType::float32, shape); };
  const auto indices = [](const Shape& shape) { return placeholder(DataType::int64, shape); };
  const Tensor rows = floats({2, length});
  const Tensor image = floats({1, 1, 4, length});
  const Tensor scales = list_of<float>({1, 1, 2, 2});
  const Tensor no_roi = floats({0});
  return {
      {"Exp", {rows}},
      {"Clip", {rows, floats({}), floats({})}},
      {"Sum", {rows, floats({length}), floats({2, 1})}},
      {"Where", {placeholder(DataType::boolean, {length}), rows, rows}},
      {"MatMul", {rows, floats({length, 3})}},
      {"MatMul", {floats({2, 3, length}), floats({2, length, 3})}},
      {"Gemm", {rows, rows, floats({2})}, {{"transB", 1}}},
      {"Transpose", {rows}},
      {"Slice", {rows, list_of<int64_t>({1}), list_of<int64_t>({2})}},
      {"Concat", {rows, rows}, {{"axis", 1}}},
      {"Split", {rows}, {}, {DataType::float32, DataType::float32}},
      {"Tile", {rows, list_of<int64_t>({1, 2})}},
      {"Pad", {rows, list_of<int64_t>({0, 1, 0, 1})}},
      {"Pad", {rows, list_of<int64_t>({0, 1, 0, 1})}, {{"mode", "reflect"}}},
      {"Gather", {rows, indices({length})}, {{"axis", 1}}},
      {"ScatterElements", {rows, indices({1, length}), floats({1, length})}},
      {"Softmax", {rows}},
      {"LayerNormalization", {rows, floats({length})}},
      {"ReduceMean", {rows, list_of<int64_t>({1})}},
      {"TopK", {rows, list_of<int64_t>({2})}, {}, {DataType::float32, DataType::int64}},
      {"MaxPool", {image}, {{"kernel_shape", Integers{2, 2}}}},
      {"Conv", {image, floats({1, 1, 3, 3})}},
      {"ConvTranspose", {image, floats({1, 1, 3, 3})}, {{"strides", Integers{2, 2}}}},
      {"Resize", {image, no_roi, scales}, {{"mode", "linear"}}},
      {"RoiAlign", {image, floats({3, 4}), indices({3})}, {{"sampling_ratio", 2}}},
      {"DFT", {floats({length, 11, 2})}},
      {"STFT", {floats({1, length, 1}), list_of<int64_t>({2}), floats({20})}},
      {"HannWindow", {list_of<int64_t>({length})}, {}, {DataType::float32}},
      {"tare.NormalNoise", {indices({2}), list_of<int64_t>({length})}, {}, {DataType::float32}},
      {"Det", {floats({length, 3, 3})}},
      {"Col2Im", {floats({1, 2, length}), list_of<int64_t>({length + 1}), list_of<int64_t>({2})}},
      {"MaxRoiPool", {image, floats({3, 5})}, {{"pooled_shape", Integers{2, 2}}}},
      {"tare.GridAnchors",
       {list_of<int64_t>({2}), list_of<int64_t>({std::min<int64_t>(length, 1 << 30)}),
        list_of<int64_t>({8}), list_of<int64_t>({8})},
       {{"shapes", Floats(4)}, {"shape_counts", Integers{1}}}},
      {"tare.DecodeBoxes", {floats({length, 4}), floats({length, 8})}},
      {"tare.ClipBoxes",
       {floats({length, 4}), list_of<float>({9}), list_of<float>({9})},
       {{"axis", 1}}},
      {"tare.TopOfEachLevel",
       {rows, floats({2, length, 4}), list_of<int64_t>({length - 1}), list_of<int64_t>({1})},
       {{"k", 3}},
       {DataType::float32, DataType::float32, DataType::int64}},
      {"tare.SuppressBoxes",
       {floats({length, 4}), floats({length}), indices({length})},
       {{"most_kept", 3}},
       {DataType::int64, DataType::float32, DataType::float32, DataType::int64}},
      {"tare.PyramidRoiAlign",
       {floats({3, 4}), indices({3}), indices({3}), image, image},
       {{"sampling_ratio", 2}, {"spatial_scales", Floats{1, 1}}}},
      {"tare.PickMasks", {image, indices({1})}},
      {"tare.PasteMasks",
       {floats({2, 1, 3, 3}), floats({2, 4}), list_of<int64_t>({4}), list_of<int64_t>({length})}},
  };
}

std::vector<const Tensor*> addresses_of(const std::vector<Tensor>& tensors) {
  std::vector<const Tensor*> addresses(tensors.size());
  std::ranges::transform(tensors, addresses.begin(), [](const Tensor& tensor) { return &tensor; });
  return addresses;
}

/// With zeros in the place of each placeholder.
std::vector<Tensor> with_memory(std::vector<Tensor> tensors) {
  for (Tensor& tensor : tensors) {
    if (!has_values(tensor)) {
      tensor = Tensor(tensor.type(), tensor.shape());
      std::memset(tensor.data(), 0, tensor.byte_count());
    }
  }
  return tensors;
}

class KernelHeap : public testing::Test, public KernelHost {
 protected:
  using Check = FunctionRef<void(const BoundKernel& bound, const std::vector<Tensor>& inputs,
                                 const std::vector<Tensor>& outputs)>;

  /// Binds each engine of each case's operator.
  void for_each_binding(int64_t length, Check check) {
    for (const KernelCase& item : kernel_cases(length)) {
      const Node node{.op = item.op,
                      .opset = 21,
                      .inputs = std::vector<ValueId>(item.inputs.size()),
                      .attributes = item.attributes};
      const std::vector<const Tensor*> inputs = addresses_of(item.inputs);
      std::vector<Shape> shapes(item.output_types.size());
      schema_of(node).shape_rule(node, Inputs(inputs), shapes);
      std::vector<Tensor> outputs(shapes.size());
      std::ranges::transform(item.output_types, shapes, outputs.begin(), placeholder);
      const auto engines = engines_for(item.op, DeviceKind::cpu);
      ASSERT_FALSE(engines.empty()) << item.op;
      for (const auto& engine : engines) {
        SCOPED_TRACE(item.op + " by " + engine->name);
        const std::unique_ptr<Kernel> kernel = engine->create(node);
        check(kernel->bind({Inputs(inputs), outputs, threads_}), item.inputs, outputs);
      }
    }
  }

  ThreadPool& threads() override { return threads_; }
  const TensorFactory& memory() override { fail(ErrorCode::internal, "a kernel takes memory"); }
  std::vector<Tensor> run_body(size_t /*body*/, std::vector<Tensor> /*inputs*/) override {
    fail(ErrorCode::internal, "no case has a nested graph");
  }

 private:
  ThreadPool threads_{2};
};

TEST_F(KernelHeap, ABoundKernelRunsWithoutAllocating) {
  for_each_binding(40, [this](const BoundKernel& bound, const std::vector<Tensor>& input_shapes,
                              const std::vector<Tensor>& output_shapes) {
    const std::vector<Tensor> inputs = with_memory(input_shapes);
    const std::vector<const Tensor*> addresses = addresses_of(inputs);
    std::vector<Tensor> outputs = with_memory(output_shapes);
    Tensor scratch(DataType::uint8, {static_cast<int64_t>(bound.scratch_bytes)});
    const Epilogue none;
    KernelContext context(*this, Inputs(addresses), outputs, none);
    context.give_scratch({elements<std::byte>(scratch), bound.scratch_bytes});

    counted_heap::fail_after(0);
    EXPECT_NO_THROW(bound.run(context));
    EXPECT_FALSE(counted_heap::stop_failing());
  });
}

// A table with an entry for each position of such an axis would take terabytes.
TEST_F(KernelHeap, BindingBuildsNoTableAsLongAsAnAxis) {
  EXPECT_NO_THROW(for_each_binding(
      int64_t{1} << 42U,
      [](const BoundKernel& bound, const auto&... /*tensors*/) { EXPECT_TRUE(bound.run); }));
}

}  // namespace
}  // namespace tare::internal
