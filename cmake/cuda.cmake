# The CUDA back end, libtare_cuda.so. The tests build the same sources again, against a simulator.

option(TARE_CUDA "Build the CUDA back end if the toolkit is installed" ON)
option(TARE_REQUIRE_CUDA "Fail if the CUDA toolkit is missing" OFF)

if(TARE_CUDA)
  find_package(CUDAToolkit 13 QUIET)
endif()
if(NOT CUDAToolkit_FOUND)
  if(TARE_REQUIRE_CUDA)
    message(FATAL_ERROR "The CUDA 13 toolkit was not found, and this build requires it.")
  endif()
  message(NOTICE "No CUDA 13 toolkit: building for the CPU only, without the CUDA tests.")
  return()
endif()

if(NOT DEFINED CMAKE_CUDA_ARCHITECTURES)
  # With its PTX, this runs on every GPU that CUDA 13 supports. The `dist` preset builds them all.
  set(CMAKE_CUDA_ARCHITECTURES 75)
endif()
if(NOT DEFINED CMAKE_CUDA_COMPILER)
  set(CMAKE_CUDA_COMPILER ${CUDAToolkit_NVCC_EXECUTABLE})
endif()
set(CMAKE_CUDA_COMPILER_LAUNCHER ${CMAKE_CXX_COMPILER_LAUNCHER})
enable_language(CUDA)
# CMake before 3.25.2 does not know these.
set(CMAKE_CUDA20_STANDARD_COMPILE_OPTION -std=c++20)
set(CMAKE_CUDA20_EXTENSION_COMPILE_OPTION -std=c++20)
set(CMAKE_CUDA_STANDARD 20)

tare_find_sources(cuda_host_sources allocators/cuda ops/cuda)
file(GLOB cuda_kernel_sources CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/ops/*/*.cu)

# Only its headers: the library is loaded if a session asks for it.
find_path(cudnn_headers cudnn_graph.h HINTS ${CUDAToolkit_INCLUDE_DIRS})
if(NOT cudnn_headers)
  if(TARE_REQUIRE_CUDA)
    message(FATAL_ERROR "The headers of cuDNN 9 were not found, and this build requires them.")
  endif()
  message(NOTICE "No headers of cuDNN 9: building without the engine `cudnn`.")
  list(FILTER cuda_host_sources EXCLUDE REGEX "cudnn[a-z_]*\\.cpp$")
  list(FILTER cuda_kernel_sources EXCLUDE REGEX "cudnn[a-z_]*\\.cu$")
endif()

# CMake before 3.31 cannot make units for nvcc.
function(tare_join_kernels_by_folder result)
  set(units "")
  foreach(source IN LISTS cuda_kernel_sources)
    cmake_path(GET source PARENT_PATH folder)
    cmake_path(GET folder FILENAME family)
    string(APPEND text_of_${family} "#include \"${source}\"\n")
    list(APPEND units ${PROJECT_BINARY_DIR}/kernels/${family}.cu)
  endforeach()
  list(REMOVE_DUPLICATES units)
  foreach(unit IN LISTS units)
    cmake_path(GET unit STEM family)
    file(GENERATE OUTPUT ${unit} CONTENT "${text_of_${family}}")
  endforeach()
  set(${result} ${units} PARENT_SCOPE)
endfunction()

# What the real library and the simulated one have in common. It takes more sources to join by folder.
function(tare_add_cuda_library name cudnn_library)
  add_library(${name} MODULE ${cuda_host_sources} ${ARGN})
  tare_compile_by_folder(${name})
  set_target_properties(${name} PROPERTIES OUTPUT_NAME tare_cuda)
  target_link_libraries(${name} PRIVATE tare tare_internals)
  if(cudnn_headers)
    target_include_directories(${name} SYSTEM PRIVATE ${cudnn_headers})
    set_property(SOURCE ${PROJECT_SOURCE_DIR}/ops/cuda/cudnn_library.cpp PROPERTY COMPILE_DEFINITIONS
                 TARE_CUDNN_LIBRARY="${cudnn_library}")
  endif()
  target_link_options(${name} PRIVATE "LINKER:--version-script=${PROJECT_SOURCE_DIR}/cmake/backend.map")
  if(NOT TARE_SANITIZERS)
    target_link_options(${name} PRIVATE LINKER:--no-undefined)
  endif()
endfunction()

# A sanitizer's runtime does not get along with the driver; those builds have the simulator only.
if(NOT TARE_SANITIZERS)
  set(kernel_units ${cuda_kernel_sources})
  if(TARE_UNITY)
    tare_join_kernels_by_folder(kernel_units)
  endif()
  tare_add_cuda_library(tare_cuda libcudnn.so.9)
  target_sources(tare_cuda PRIVATE ${kernel_units})
  set_target_properties(tare_cuda PROPERTIES CUDA_RUNTIME_LIBRARY Shared)
  target_link_libraries(tare_cuda PRIVATE CUDA::cudart CUDA::cublasLt)
  # With no implicit FMA, a comparison such as an overlap with its threshold falls as on the CPU.
  set(nvcc_options --expt-relaxed-constexpr --fmad=false -Xptxas=-warn-spills -Xfatbin=-compress-all
                   -Xcompiler=-fno-strict-aliasing)
  # fmt 9 turns constexpr off for nvcc, which has long had it, and then fails to compile.
  list(APPEND nvcc_options -DFMT_USE_CONSTEXPR=1)
  if(TARE_WARNINGS_AS_ERRORS)
    list(APPEND nvcc_options -Werror=all-warnings)
  endif()
  target_compile_options(tare_cuda PRIVATE "$<$<COMPILE_LANGUAGE:CUDA>:${nvcc_options}>")
endif()
