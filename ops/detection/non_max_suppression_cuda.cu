// NonMaxSuppression on CUDA. A row is one class of one image.
#include "ops/cuda/compact.h"
#include "ops/cuda/sort.h"
#include "ops/detection/suppress_cuda.h"

namespace tare::internal::cuda {
namespace {

__global__ void list_candidates(Suppression job, const float* scores, int64_t count,
                                SortItem* items) {
  for (const int64_t index : grid_range(count)) {
    items[index] = {job.is_candidate(scores[index]) ? ~sort_key(scores[index]) : last_key, index};
  }
}

__global__ void read_boxes(RankedBoxes ranked, int64_t classes, const float* boxes, bool centred,
                           const SortItem* sorted) {
  for (const int64_t at : grid_range(ranked.rows * ranked.length)) {
    const int64_t image = at / ranked.length / classes;
    ranked.boxes[at] =
        Box::read(boxes + 4 * (image * ranked.length + sorted[at].index % ranked.length), centred);
    ranked.is_candidate[at] = sorted[at].key != last_key;
  }
}

struct WriteRow {
  int64_t classes = 0;
  int64_t boxes = 0;
  const SortItem* sorted = nullptr;
  int64_t* output = nullptr;

  __device__ void operator()(int64_t index, int64_t number) const {
    write_selection(sorted[index].index, classes, boxes, output + 3 * number);
  }
};

class NonMaxSuppressionCuda final : public SimpleKernel {
 public:
  explicit NonMaxSuppressionCuda(const Node& node) : centred_(node.flag("center_point_box")) {}

  uint64_t scratch_bytes(const KernelShapes& shapes) const override {
    const int64_t count = shapes.input(1).element_count();
    const int64_t length = Suppression(shapes.inputs()).boxes;
    return sort_scratch_bytes(count) + scratch_for<Box>(count) + scratch_for<bool>(count) +
           CudaSuppressor::scratch_bytes(length > 0 ? count / length : 0, length) +
           compaction_scratch_bytes(count);
  }

  void run(KernelContext& context) const override {
    const Suppression job(context.inputs());
    const int64_t count = context.input(1).element_count();
    auto* items = context.scratch<SortItem>(count);
    launch_over(count, stream_of(context), list_candidates, job, elements<float>(context.input(1)),
                count, items);
    const SortItem* sorted = sort_rows(context, items, count, job.boxes);
    const RankedBoxes ranked{count > 0 ? count / job.boxes : 0,
                             job.boxes,
                             {job.most_overlap},
                             job.most_kept,
                             context.scratch<Box>(count),
                             context.scratch<bool>(count)};
    launch_over(count, stream_of(context), read_boxes, ranked, job.classes,
                elements<float>(context.input(0)), centred_, sorted);
    compact(context, count, IsFlagged{CudaSuppressor::run(context, ranked)}, [&](int64_t total) {
      context.output(0) = queue_of(context).memory().make(DataType::int64, {total, 3});
      return WriteRow{job.classes, job.boxes, sorted, elements<int64_t>(context.output(0))};
    });
  }

 private:
  bool centred_;
};

TARE_CUDA_KERNEL(NonMaxSuppression, NonMaxSuppressionCuda).types(Float32Type::values);

}  // namespace
}  // namespace tare::internal::cuda
