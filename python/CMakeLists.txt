# The native half of the Python package, which holds the command and the libraries too.

execute_process(COMMAND ${Python_EXECUTABLE} -m nanobind --cmake_dir OUTPUT_VARIABLE nanobind_ROOT
                OUTPUT_STRIP_TRAILING_WHITESPACE)
find_package(nanobind 3 CONFIG REQUIRED)

# The project's warnings are for its own code, and nanobind adds its library to this folder.
get_directory_property(project_options COMPILE_OPTIONS)
set_directory_properties(PROPERTIES COMPILE_OPTIONS "")

set(package ${PROJECT_BINARY_DIR}/package/tare)
tare_find_sources(sources native)
nanobind_add_module(tare_python NB_SUPPRESS_WARNINGS ${sources})
tare_compile_by_folder(tare_python)
target_compile_options(tare_python PRIVATE ${project_options})
target_link_libraries(tare_python PRIVATE tare tare_internals)
set_target_properties(tare_python PROPERTIES OUTPUT_NAME _native LIBRARY_OUTPUT_DIRECTORY ${package})
tare_search_for_libraries(tare_python $ORIGIN/lib)
add_dependencies(tare_python tare_command)

# With these links, PYTHONPATH=build/package imports the sources as they are now.
file(MAKE_DIRECTORY ${package})
file(GLOB modules CONFIGURE_DEPENDS tare/*.py tare/*.pyi tare/py.typed)
set(subpackage ${CMAKE_CURRENT_SOURCE_DIR}/tare/onnxruntime)
foreach(path IN LISTS modules subpackage CMAKE_LIBRARY_OUTPUT_DIRECTORY CMAKE_RUNTIME_OUTPUT_DIRECTORY)
  cmake_path(GET path FILENAME name)
  file(CREATE_LINK ${path} ${package}/${name} SYMBOLIC)
endforeach()

# All that a wheel holds. It has no link to libtare, since a wheel would hold that as a second copy.
set(for_wheels COMPONENT python EXCLUDE_FROM_ALL)
install(FILES ${modules} DESTINATION tare ${for_wheels})
install(DIRECTORY ${subpackage} DESTINATION tare ${for_wheels} PATTERN __pycache__ EXCLUDE)
install(TARGETS tare_python DESTINATION tare ${for_wheels})
install(TARGETS tare_command DESTINATION tare/bin ${for_wheels})
install(TARGETS tare LIBRARY DESTINATION tare/lib ${for_wheels} NAMELINK_SKIP)
if(TARGET tare_cuda)
  # Where pip puts NVIDIA's libraries.
  tare_search_for_libraries(tare_cuda $ORIGIN/../../nvidia/cu13/lib)
  install(TARGETS tare_cuda DESTINATION tare/lib ${for_wheels})
endif()
if(TARGET tare_tpu)
  install(TARGETS tare_tpu DESTINATION tare/lib ${for_wheels})
endif()
