cmake_minimum_required(VERSION 3.22)
project(tare VERSION 0.1.0 LANGUAGES C CXX)

option(TARE_BUILD_TESTS "Build the tests, examples and benchmarks" ${PROJECT_IS_TOP_LEVEL})
option(TARE_PYTHON "Build the Python package, which needs nanobind" OFF)
option(TARE_WARNINGS_AS_ERRORS "Fail the build on a warning" OFF)
option(TARE_UNITY "Compile the sources of each folder as one unit" ON)
set(TARE_SANITIZERS "" CACHE STRING "A value for -fsanitize=, such as address,undefined")

include(GNUInstallDirs)
include(cmake/compiler.cmake)
include(cmake/dependencies.cmake)

# Sources are found by folder, so that adding an operator touches only its own files.
function(tare_find_sources result)
  list(TRANSFORM ARGN APPEND "/*.cpp" OUTPUT_VARIABLE patterns)
  file(GLOB sources CONFIGURE_DEPENDS ${patterns})
  list(FILTER sources EXCLUDE REGEX "_stablehlo\\.cpp$") # Part of the TPU back end.
  set(${result} ${sources} PARENT_SCOPE)
endfunction()

# What the library's parts, the command and the tests need to include its internal headers.
add_library(tare_internals INTERFACE)
target_include_directories(tare_internals INTERFACE . include)
target_link_libraries(tare_internals INTERFACE fmt::fmt Threads::Threads ${CMAKE_DL_LIBS})
target_compile_definitions(tare_internals INTERFACE TARE_VERSION="${PROJECT_VERSION}")

# Object libraries, because a static archive would drop the objects that only register something.
function(tare_add_part name)
  tare_find_sources(sources ${ARGN})
  add_library(${name} OBJECT ${sources})
  tare_compile_by_folder(${name})
  tare_precompile_headers(${name} library)
  target_link_libraries(${name} PUBLIC tare_internals)
endfunction()

tare_add_part(tare_core core/base core/memory core/device core/tensor core/graph core/op
              core/passes core/passes/idioms core/passes/precision core/passes/small_weights
              core/weights core/plan core/plan/bands core/run core/compare core/api)

tare_add_part(tare_backends backends)

tare_add_part(tare_allocators allocators)
target_link_libraries(tare_allocators PUBLIC ${numa_library})

tare_add_part(tare_import core/import core/import/caffe2 core/import/onnx)
protobuf_generate_cpp(onnx_sources onnx_headers core/import/onnx/onnx.proto)
set_source_files_properties(${onnx_sources} PROPERTIES COMPILE_OPTIONS -w)
target_sources(tare_import PRIVATE ${onnx_sources})
target_include_directories(tare_import SYSTEM PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
target_link_libraries(tare_import PUBLIC protobuf::libprotobuf-lite)

file(GLOB op_families CONFIGURE_DEPENDS LIST_DIRECTORIES true RELATIVE ${PROJECT_SOURCE_DIR} ops/*)
list(REMOVE_ITEM op_families ops/cuda ops/tpu) # Back ends, each a library of its own.
tare_add_part(tare_ops ${op_families})
target_link_libraries(tare_ops PUBLIC hwy::hwy)
# The kernels keep vectors in arrays, which needs a size that is known when they are compiled.
set(unused_simd "HWY_SSSE3|HWY_SVE|HWY_SVE2|HWY_SVE_256|HWY_SVE2_128|HWY_RVV")
if(TARE_SANITIZERS)
  string(APPEND unused_simd "|HWY_SSE4") # Slow to compile, and no wider than the portable target.
endif()
target_compile_definitions(tare_internals INTERFACE "HWY_DISABLED_TARGETS=(${unused_simd})")

add_library(tare SHARED)
add_library(tare::tare ALIAS tare)
target_link_libraries(tare PRIVATE tare_core tare_backends tare_allocators tare_import tare_ops)
target_include_directories(tare PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>)
target_compile_features(tare PUBLIC cxx_std_20)
set_target_properties(tare PROPERTIES SOVERSION 1)
include(cmake/exports.cmake)

include(cmake/cuda.cmake)
include(cmake/tpu.cmake)
add_subdirectory(tools)
include(cmake/install.cmake)

# An interpreter cannot load a sanitized library unless it was started for that.
if(TARE_PYTHON AND NOT TARE_SANITIZERS)
  add_subdirectory(python)
endif()

if(TARE_BUILD_TESTS)
  enable_testing()
  add_subdirectory(examples)
  add_subdirectory(tests)
  if(NOT TARE_SANITIZERS)
    add_subdirectory(benchmarks)
  endif()
endif()
