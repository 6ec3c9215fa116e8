# The examples see only the public API.
foreach(name IN ITEMS arena_allocator run_model)
  add_executable(${name} ${name}.cpp)
  target_link_libraries(${name} PRIVATE tare::tare)
endforeach()

add_executable(run_model_c run_model.c)
target_link_libraries(run_model_c PRIVATE tare::tare)
tare_use_strict_c99(run_model_c)

if(TARGET tare_cuda)
  add_executable(async_allocator async_allocator.cpp)
  target_link_libraries(async_allocator PRIVATE tare::tare CUDA::cudart)
endif()

# A plug-in needs the header, and not the library.
add_library(guard_page_plugin MODULE guard_page_plugin.c)
target_include_directories(guard_page_plugin PRIVATE ${PROJECT_SOURCE_DIR}/include)
set_target_properties(guard_page_plugin PROPERTIES PREFIX "" C_STANDARD 99)
