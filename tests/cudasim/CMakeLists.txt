# The simulated CUDA, and the back end built against it. Neither is ever installed.
find_library(boost_context_library boost_context REQUIRED)
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/sim)

add_library(cudasim SHARED contexts.cpp cublas.cpp events.cpp fiber.cpp graphs.cpp kernel.cpp
                           machine.cpp memory.cpp streams.cpp virtual_memory.cpp)
if(cudnn_headers)
  target_sources(cudasim PRIVATE cudnn.cpp)
  target_include_directories(cudasim SYSTEM PRIVATE ${cudnn_headers})
endif()
tare_compile_by_folder(cudasim)
target_include_directories(cudasim SYSTEM PUBLIC ${CUDAToolkit_INCLUDE_DIRS})
target_compile_definitions(cudasim PUBLIC TARE_SIMULATED_CUDA)
target_link_libraries(cudasim PRIVATE tare tare_internals ${boost_context_library})

# Source properties hold for one folder, so the real build still gives these files to nvcc.
set_source_files_properties(${cuda_kernel_sources} PROPERTIES LANGUAGE CXX)
tare_add_cuda_library(tare_cuda_simulated libcudasim.so ${cuda_kernel_sources})
tare_precompile_headers(tare_cuda_simulated library)
target_link_libraries(tare_cuda_simulated PRIVATE cudasim)
target_compile_options(tare_cuda_simulated PRIVATE -Wno-unknown-pragmas)
