// What tare.RegionLevels means, and its kernel for the CPU.
#include "ops/detection/region_levels.h"

#include "ops/cpu/on_cpu.h"

namespace tare::internal {
namespace {

TARE_SCHEMA =
    SchemaBuilder("tare.RegionLevels")
        .input("rois")
        .outputs({DataType::int64})
        .attributes<int64_t>({"roi_canonical_level", "roi_canonical_scale", "roi_min_level",
                              "roi_max_level", "legacy_plus_one"})
        .shape([](const Node&, Inputs inputs) { return Shape{regions_in(inputs[0]).count}; });

TARE_ENGINE =
    EngineBuilder("tare.RegionLevels", DeviceKind::cpu, create_kernel<RegionLevels<OnCpu>>)
        .types(Float32Type::values);

}  // namespace
}  // namespace tare::internal
