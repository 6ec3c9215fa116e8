// What the windows and MelWeightMatrix mean, and their kernels on the CPU.
#include "ops/signal/tables.h"

#include "ops/cpu/on_cpu.h"

namespace tare::internal {
namespace {

/// Bounds a table's sides, so that their arithmetic cannot overflow.
int64_t read_table_size(const Tensor& tensor, std::string_view name) {
  constexpr int64_t largest = int64_t{1} << 48U;
  const auto size = scalar_as<int64_t>(tensor);
  TARE_CHECK(size >= 0 && size <= largest, "{} is {}; expected 0 to {}", name, size, largest);
  return size;
}

std::array<double, 3> window_weights(const Node& node) {
  if (node.op == "BlackmanWindow") {
    return {0.42, 0.5, 0.08};
  }
  const double constant = node.op == "HammingWindow" ? 25.0 / 46 : 0.5;
  return {constant, 1 - constant, 0};
}

double mel_of(double hertz) { return 2595 * std::log10(1 + hertz / 700); }

}  // namespace

CosineWindow::CosineWindow(const Node& node, Inputs inputs)
    : size_(read_table_size(inputs[0], "size")),
      period_(node.flag("periodic", true) ? size_ : size_ - 1),
      weights_(window_weights(node)) {}

MelWeights::MelWeights(const Node& /*node*/, Inputs inputs)
    : bands_(read_table_size(inputs[0], "num_mel_bins")),
      length_(read_table_size(inputs[1], "dft_length")),
      sample_rate_(scalar_as<double>(inputs[2])),
      lowest_hertz_(scalar_as<double>(inputs[3])) {
  const auto highest_hertz = scalar_as<double>(inputs[4]);
  TARE_CHECK(sample_rate_ > 0, "sample_rate is {}; expected more than 0", sample_rate_);
  const double highest_bin =
      std::floor(static_cast<double>(length_ + 1) * highest_hertz / sample_rate_);
  TARE_CHECK(lowest_hertz_ >= 0 && lowest_hertz_ <= highest_hertz &&
                 highest_bin <= static_cast<double>(shape()[0]),
             "the edges are {} and {} Hz; expected them in order, from 0 to half of the rate {}",
             lowest_hertz_, highest_hertz, sample_rate_);
  lowest_mel_ = mel_of(lowest_hertz_);
  mel_step_ = (mel_of(highest_hertz) - lowest_mel_) / static_cast<double>(bands_ + 2);
}

namespace {

void table_type(Model& model, const Node& node, FunctionRef<void(const Graph&)> /*check_body*/) {
  model.values[node.outputs[0]].type =
      data_type_from_onnx(node.attribute<int64_t>("output_datatype", 1));
}

template <typename Table>
SchemaBuilder table(std::string op) {
  return SchemaBuilder(std::move(op))
      .since(17)
      .template attributes<int64_t>({"output_datatype"})
      .types(table_type)
      .shape([](const Node& node, Inputs inputs) { return Table(node, inputs).shape(); });
}

SchemaBuilder cosine_window(std::string op) {
  return table<CosineWindow>(std::move(op))
      .input("size", is::sizes)
      .attributes<int64_t>({"periodic"});
}

TARE_SCHEMA = cosine_window("BlackmanWindow");
TARE_SCHEMA = cosine_window("HammingWindow");
TARE_SCHEMA = cosine_window("HannWindow");
TARE_SCHEMA = table<MelWeights>("MelWeightMatrix")
                  .input("num_mel_bins", is::sizes)
                  .input("dft_length", is::sizes)
                  .input("sample_rate", is::sizes)
                  .input("lower_edge_hertz", is::any_type | is::shape_source)
                  .input("upper_edge_hertz", is::any_type | is::shape_source);

TARE_KERNEL(BlackmanWindow, cpu, TableKernel<OnCpu, CosineWindow>).types(TableTypes::values);
TARE_KERNEL(HammingWindow, cpu, TableKernel<OnCpu, CosineWindow>).types(TableTypes::values);
TARE_KERNEL(HannWindow, cpu, TableKernel<OnCpu, CosineWindow>).types(TableTypes::values);
TARE_KERNEL(MelWeightMatrix, cpu, TableKernel<OnCpu, MelWeights>).types(TableTypes::values);

}  // namespace
}  // namespace tare::internal
