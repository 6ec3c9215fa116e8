# The examples see only the public API.
foreach(name IN ITEMS arena_allocator gate_operator run_model)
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
foreach(name IN ITEMS guard_page_plugin operators_plugin)
  add_library(${name} MODULE ${name}.c)
  target_include_directories(${name} PRIVATE ${PROJECT_SOURCE_DIR}/include)
  set_target_properties(${name} PROPERTIES PREFIX "" C_STANDARD 99)
endforeach()
