// The attributes of Conv, for every operator that convolves as it does.
#pragma once

#include "core/op/schema.h"

namespace tare::internal {

inline SchemaBuilder with_conv_attributes(SchemaBuilder schema) {
  return schema.attributes<std::string>({"auto_pad"})
      .attributes<int64_t>({"group"})
      .attributes<Integers>({"dilations", "kernel_shape", "pads", "strides"});
}

}  // namespace tare::internal
