find_package(benchmark REQUIRED)

tare_find_sources(sources .)
add_executable(tare_benchmarks ${sources})
tare_compile_by_folder(tare_benchmarks)
target_link_libraries(tare_benchmarks PRIVATE tare_test_support benchmark::benchmark)

if(CMAKE_SYSTEM_PROCESSOR STREQUAL x86_64)
  add_library(older_processor MODULE older_processor.c)
  target_link_options(older_processor PRIVATE LINKER:-z,initfirst) # Before any library asks.
endif()

if(TARGET tare_cuda)
  add_executable(gemm_beside_cublas cuda/gemm_beside_cublas.cpp)
  target_link_libraries(gemm_beside_cublas PRIVATE tare_test_support CUDA::cudart CUDA::cublas)
endif()
