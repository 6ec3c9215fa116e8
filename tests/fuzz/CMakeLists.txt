option(TARE_FUZZ "Build the libFuzzer targets, which need clang" OFF)

# Every build knows these sources, so that the linter has their flags.
tare_find_sources(sources .)
add_library(tare_fuzz_sources OBJECT EXCLUDE_FROM_ALL ${sources})
target_link_libraries(tare_fuzz_sources PRIVATE tare_internals)
target_compile_definitions(tare_fuzz_sources PRIVATE TARE_FUZZ_TARGET=fuzz_npy)

if(NOT TARE_FUZZ)
  return()
endif()
if(NOT CMAKE_CXX_COMPILER_ID STREQUAL "Clang")
  message(FATAL_ERROR "TARE_FUZZ needs clang; run tools/scripts/fuzz")
endif()

# The readers alone, which build in a fraction of the library's time.
set(readers
    core/base/byte_size.cpp core/base/check.cpp core/base/file.cpp core/base/links.cpp
    core/import/foreign_file.cpp core/import/onnx/external_data.cpp
    core/import/onnx/onnx_outline.cpp core/import/onnx/onnx_tensors.cpp core/import/wire_reader.cpp
    core/memory/allocator.cpp core/tensor/data_type.cpp core/tensor/shape.cpp
    core/tensor/tensor.cpp core/tensor/tensor_factory.cpp core/tensor/views.cpp
    tools/formats/npy.cpp tools/formats/npz.cpp tools/formats/shape_text.cpp)
list(TRANSFORM readers PREPEND ${PROJECT_SOURCE_DIR}/)
find_package(PkgConfig REQUIRED)
pkg_check_modules(minizip REQUIRED IMPORTED_TARGET minizip)
protobuf_generate_cpp(schema_sources schema_headers
                      ${PROJECT_SOURCE_DIR}/core/import/onnx/onnx.proto)
set_source_files_properties(${schema_sources} PROPERTIES COMPILE_OPTIONS -w)
add_library(tare_fuzzed_readers OBJECT fuzz.cpp ${readers} ${schema_sources})
target_include_directories(tare_fuzzed_readers SYSTEM PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
target_link_libraries(tare_fuzzed_readers PUBLIC tare_internals PkgConfig::minizip
                      protobuf::libprotobuf-lite)
target_compile_options(tare_fuzzed_readers PUBLIC -fsanitize=fuzzer-no-link)
target_link_options(tare_fuzzed_readers INTERFACE -fsanitize=fuzzer)

foreach(target IN ITEMS fuzz_npy fuzz_npz fuzz_shape fuzz_size fuzz_tensor)
  add_executable(${target} ${target}.cpp entry.cpp)
  target_compile_definitions(${target} PRIVATE TARE_FUZZ_TARGET=${target})
  target_link_libraries(${target} PRIVATE tare_fuzzed_readers)
endforeach()
