# For find_package(tare). The public headers need no other package.
include(${CMAKE_CURRENT_LIST_DIR}/tare-targets.cmake)
