# A program for each page that has C or C++ in it. test_examples.py runs them.
find_package(Python 3.11 REQUIRED COMPONENTS Interpreter)

# .clang-tidy names this folder, to leave the fragments alone.
set(fragments ${PROJECT_BINARY_DIR}/fragments)
set(extractor ${PROJECT_SOURCE_DIR}/tests/support/examples.py)
file(GLOB pages CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/README.md ${PROJECT_SOURCE_DIR}/docs/*.md)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${pages} ${extractor})
execute_process(COMMAND ${Python_EXECUTABLE} ${extractor} ${fragments} COMMAND_ERROR_IS_FATAL ANY)

tare_find_sources(sources programs)
foreach(source IN LISTS sources)
  cmake_path(GET source STEM page)
  tare_add_gtest_program(docs_${page} ${source})
  target_include_directories(docs_${page} PRIVATE ${fragments})
  target_compile_options(docs_${page} PRIVATE -Wno-unused -Wno-unused-parameter)
endforeach()

if(TARGET cudasim)
  target_link_libraries(docs_adding-an-operator PRIVATE cudasim)
endif()
