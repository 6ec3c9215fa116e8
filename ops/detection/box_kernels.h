// Lists the kernels that make and choose boxes on every device: Caffe2's, and those for idioms.
#pragma once

#include "ops/detection/box_arithmetic.h"
#include "ops/detection/box_head_kernels.h"
#include "ops/detection/box_selection.h"

namespace tare::internal {

/// Calls `add.template operator()<KernelType>(op)` for each.
template <typename On, typename Suppressor, typename Add>
auto with_box_kernels(const Add& add) {
  return std::array {
    add.template operator()<GenerateProposals<On, Suppressor>>(caffe2_op("GenerateProposals")),
    add.template operator()<CollectProposals<On>>(caffe2_op("CollectRpnProposals")),
    add.template operator()<DistributeProposals<On>>(caffe2_op("DistributeFpnProposals")),
    add.template operator()<SplitRegions<On>>(caffe2_op("SplitRegions")),
    add.template operator()<TransformBoxes<On>>(caffe2_op("BBoxTransform")),
    add.template operator()<LimitDetections<On, Suppressor>>(caffe2_op("BoxWithNMSLimit")),
    add.template operator()<ProposeOverLevels<On, Suppressor>>("tare.ProposeOverLevels"),
    add.template operator()<LimitDetections<On, Suppressor>>("tare.LimitDetections"),
    add.template operator()<GridAnchors<On>>("tare.GridAnchors"),
    add.template operator()<DecodeBoxes<On>>("tare.DecodeBoxes"),
    add.template operator()<ClipBoxes<On>>("tare.ClipBoxes"),
    add.template operator()<TopOfEachLevel<On>>("tare.TopOfEachLevel"),
    add.template operator()<SuppressBoxes<On, Suppressor>>("tare.SuppressBoxes"),
    add.template operator()<TakeRows<On>>("tare.TakeRows")
  };
}

}  // namespace tare::internal
