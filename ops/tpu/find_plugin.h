// Says which file is the PJRT plug-in.
#pragma once

#include <filesystem>

namespace tare::internal::tpu {

/// The one that TPU_LIBRARY_PATH names, or else the Python package libtpu's. It is an error, which
/// says what to do, if there is neither.
std::filesystem::path find_plugin();

}  // namespace tare::internal::tpu
