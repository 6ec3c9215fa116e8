// Any shape that is read is valid, and reads the same as tare prints it.
#include "tests/fuzz/fuzz.h"
#include "tools/formats/shape_text.h"

namespace tare::internal {

void fuzz_shape(std::string_view text) {
  if (const auto shape = unless_refused([&] { return parse_shape(text); })) {
    require(shape->element_count() >= 0 && parse_shape(shape->to_string()) == *shape,
            "a shape survives being printed");
  }
}

}  // namespace tare::internal
