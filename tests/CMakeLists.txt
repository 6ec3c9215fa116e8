find_package(GTest REQUIRED)
find_path(rapidcheck_headers rapidcheck.h REQUIRED)
find_library(rapidcheck_library rapidcheck REQUIRED)

# Shared with the benchmarks.
tare_find_sources(sources support)
add_library(tare_test_support STATIC ${sources})
tare_compile_by_folder(tare_test_support)
tare_precompile_headers(tare_test_support library)
target_link_libraries(tare_test_support PUBLIC tare tare_internals hwy::hwy)
target_compile_definitions(tare_test_support PRIVATE TARE_SOURCE_DIR="${PROJECT_SOURCE_DIR}")

add_library(future_abi MODULE plugins/future_abi.c)
target_include_directories(future_abi PRIVATE ${PROJECT_SOURCE_DIR}/include)
set_target_properties(future_abi PROPERTIES PREFIX "")

add_library(faulty_allocator MODULE plugins/faulty_allocator.c)
target_include_directories(faulty_allocator PRIVATE ${PROJECT_SOURCE_DIR}/include)
set_target_properties(faulty_allocator PROPERTIES PREFIX "")

add_library(wrong_kernel MODULE plugins/wrong_kernel.cpp)
target_link_libraries(wrong_kernel PRIVATE tare tare_internals)
set_target_properties(wrong_kernel PROPERTIES PREFIX "")

if(TARGET tare_tpu)
  add_library(mock_pjrt MODULE plugins/mock_pjrt.cpp)
  target_include_directories(mock_pjrt SYSTEM PRIVATE ${pjrt_headers})
  target_link_libraries(mock_pjrt PRIVATE fmt::fmt ${CMAKE_DL_LIBS})
  set_target_properties(mock_pjrt PROPERTIES PREFIX "")
endif()

# tests/c/test_c_api.py runs its tests one by one.
add_executable(tare_c_tests c/c_api_test.c)
target_link_libraries(tare_c_tests PRIVATE tare Threads::Threads)
tare_use_strict_c99(tare_c_tests)

function(tare_add_gtest_program name)
  add_executable(${name} ${ARGN})
  tare_precompile_headers(${name} tests <random> <gmock/gmock.h>)
  target_compile_options(${name} PRIVATE -O0) # A third of the time to build; the library does the work.
  target_link_libraries(${name} PRIVATE tare_test_support GTest::gmock_main)
endfunction()

# CTest runs the cases in so many processes, each of which takes a share of them.
function(tare_add_tests name shard_count)
  tare_add_gtest_program(${name} ${ARGN})
  tare_compile_by_folder(${name})
  add_dependencies(${name} future_abi guard_page_plugin)
  math(EXPR last "${shard_count} - 1")
  foreach(shard RANGE ${last})
    add_test(NAME ${name}:${shard} COMMAND ${name})
    set_tests_properties(${name}:${shard} PROPERTIES
                         ENVIRONMENT "GTEST_TOTAL_SHARDS=${shard_count};GTEST_SHARD_INDEX=${shard}")
  endforeach()
endfunction()

# The suite that every allocator passes. The CUDA tests run it on theirs.
add_library(tare_allocator_contract OBJECT allocators/contract/contract.cpp)
target_link_libraries(tare_allocator_contract PRIVATE tare_test_support)

tare_find_sources(sources allocators core ops)
tare_add_tests(tare_tests 8 ${sources})
target_include_directories(tare_tests SYSTEM PRIVATE ${rapidcheck_headers})
target_link_libraries(tare_tests PRIVATE tare_allocator_contract ${rapidcheck_library})

add_subdirectory(fuzz)

# A program apart, since it has an operator new of its own.
tare_find_sources(sources heap)
tare_add_tests(tare_heap_tests 1 ${sources})

if(CUDAToolkit_FOUND)
  add_subdirectory(cudasim)

  # Those in cuda/ run on the simulator and on a GPU. Those in cuda/simulated/ need its controls.
  tare_find_sources(portable cuda)
  tare_find_sources(simulated cuda/simulated)
  tare_add_tests(tare_simulated_tests 8 ${portable} ${simulated} cudasim/simulator_test.cpp)
  target_link_libraries(tare_simulated_tests PRIVATE tare_allocator_contract cudasim)
  add_dependencies(tare_simulated_tests tare_cuda_simulated)

  add_executable(async_allocator_simulated ${PROJECT_SOURCE_DIR}/examples/async_allocator.cpp)
  target_link_libraries(async_allocator_simulated PRIVATE tare cudasim)
endif()

add_subdirectory(docs)
add_subdirectory(release)

if(TARGET tare_cuda)
  tare_add_tests(tare_gpu_tests 1 ${portable})
  set_tests_properties(tare_gpu_tests:0 PROPERTIES SKIP_REGULAR_EXPRESSION "this machine has no GPU")
  target_link_libraries(tare_gpu_tests PRIVATE tare_allocator_contract CUDA::cudart CUDA::cublasLt)
  add_dependencies(tare_gpu_tests tare_cuda)

  # For the slow tier, since cuDNN loads hundreds of megabytes.
  if(cudnn_headers)
    tare_add_gtest_program(tare_cudnn_tests cuda/real_cudnn/plans_test.cpp
                           ../ops/cuda/cudnn_library.cpp ../ops/cuda/cudnn_plan.cpp)
    target_include_directories(tare_cudnn_tests SYSTEM PRIVATE ${cudnn_headers} ${CUDAToolkit_INCLUDE_DIRS})
    target_compile_definitions(tare_cudnn_tests PRIVATE TARE_CUDNN_LIBRARY="libcudnn.so.9")
  endif()
endif()
