// Recognises the files that people pass by mistake, so that an error can say what they are.
#pragma once

#include <cstdint>

#include "core/base/file.h"

namespace tare::internal {

enum class Wanted : uint8_t { model, weights, input };

/// Throws an error with the cause and the mend if the file is empty, or starts as one of another
/// kind does. Raw weights are refused only if they are a Git LFS pointer or a web page.
void refuse_foreign_file(const File& file, Wanted wanted);

}  // namespace tare::internal
