// tare.RegionLevels, for every device: the level that Caffe2's DistributeFpnProposals would give
// each region, counted from the lowest.
#pragma once

#include "core/op/kernel.h"
#include "ops/detection/caffe2_detection.h"

namespace tare::internal {

template <typename On>
class RegionLevels final : public SimpleKernel {
 public:
  explicit RegionLevels(const Node& node) : job_(node) {}

  struct Assign {
    DistributionJob job;
    Regions regions;
    int64_t* levels;

    constexpr void operator()(int64_t row) const {
      levels[row] = job.level_of(regions.corners(row)) - job.least_level;
    }
  };

  void run(KernelContext& context) const override {
    const Regions regions = regions_in(context.input(0));
    On(context).for_each(regions.count, 20,
                         Assign{job_, regions, elements<int64_t>(context.output(0))});
  }

 private:
  DistributionJob job_;
};

}  // namespace tare::internal
