# Settings that every target is compiled with.

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_VISIBILITY_INLINES_HIDDEN ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_BUILD_RPATH_USE_ORIGIN ON) # So that bin/, lib/ and sim/ can move together.
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)

find_program(CCACHE_PROGRAM ccache)
if(CCACHE_PROGRAM AND NOT DEFINED CMAKE_CXX_COMPILER_LAUNCHER)
  set(CMAKE_CXX_COMPILER_LAUNCHER ${CCACHE_PROGRAM})
endif()

set(cxx_options
    -Wall -Wextra -Wshadow
    -Wno-missing-field-initializers # Designated initializers leave fields at their defaults.
    -fno-strict-aliasing # Kernels that only move data treat elements as unsigned integers.
    -fno-math-errno
    -fno-semantic-interposition
    -ffp-contract=off) # An expression rounds alike on every processor; FMA is asked for by name.
if(TARE_WARNINGS_AS_ERRORS)
  list(APPEND cxx_options -Werror)
endif()
if(CMAKE_CXX_COMPILER_ID STREQUAL "GNU" AND CMAKE_CXX_COMPILER_VERSION VERSION_LESS 13)
  list(APPEND cxx_options -Wno-restrict) # GCC bug 105329: false alarms in std::string.
endif()
if(CMAKE_CXX_COMPILER_ID STREQUAL "GNU" AND TARE_UNITY)
  list(APPEND cxx_options -Wno-subobject-linkage) # It takes each source of a unit for a header.
endif()
add_compile_options("$<$<COMPILE_LANGUAGE:CXX>:${cxx_options}>")

# Optimising sanitized code triples the time to compile it, so those presets do it only for the SIMD
# kernels, and with AddressSanitizer for these folders, where the tests spend their time.
set(tare_hot_folders
    core/base core/graph core/memory core/op core/passes core/plan core/run core/tensor core/compare
    ops/conv ops/cpu ops/detection ops/linalg ops/norm ops/pool ops/recurrent ops/sample ops/shape
    tests/cudasim tests/support)

# Most of the time for a file goes on the standard library's templates, so this is several times
# faster. In return, the private names in one folder must differ.
function(tare_compile_by_folder target)
  set_target_properties(${target} PROPERTIES UNITY_BUILD ${TARE_UNITY} UNITY_BUILD_MODE GROUP)
  get_target_property(sources ${target} SOURCES)
  foreach(source IN LISTS sources)
    cmake_path(ABSOLUTE_PATH source NORMALIZE OUTPUT_VARIABLE path)
    # Highway includes such a file again for each instruction set.
    file(STRINGS ${path} stands_alone REGEX foreach_target)
    if(NOT stands_alone)
      cmake_path(GET path PARENT_PATH folder)
      cmake_path(RELATIVE_PATH folder BASE_DIRECTORY ${PROJECT_SOURCE_DIR})
      string(MAKE_C_IDENTIFIER ${folder} group)
      set_source_files_properties(${source} PROPERTIES UNITY_GROUP ${group})
      if(TARE_SANITIZERS MATCHES address AND folder IN_LIST tare_hot_folders)
        # An option on the source itself would take it out of its unit.
        set(unit ${CMAKE_CURRENT_BINARY_DIR}/CMakeFiles/${target}.dir/Unity/unity_${group}_cxx.cxx)
        set_source_files_properties(${unit} PROPERTIES COMPILE_OPTIONS -O1)
      endif()
    elseif(TARE_SANITIZERS)
      set_source_files_properties(${source} PROPERTIES COMPILE_OPTIONS -O1)
    endif()
  endforeach()
endfunction()

# In a sanitized build, the first target of `group` parses the common headers and any more that are
# named, and the rest reuse that. The other builds go without: they show a forgotten include, and
# GCC 12 gives false warnings about std::string when it is precompiled.
function(tare_precompile_headers target group)
  if(NOT (TARE_SANITIZERS AND CMAKE_CXX_COMPILER_ID STREQUAL "Clang"))
    return()
  endif()
  get_property(owner GLOBAL PROPERTY tare_headers_of_${group})
  if(owner)
    target_precompile_headers(${target} REUSE_FROM ${owner})
  else()
    target_precompile_headers(${target} PRIVATE ${PROJECT_SOURCE_DIR}/cmake/common_headers.h ${ARGN})
    set_property(GLOBAL PROPERTY tare_headers_of_${group} ${target})
  endif()
  # The units differ in -O0 and -O1, which clang would refuse, and the headers suit either.
  target_compile_options(${target} PRIVATE "SHELL:-Xclang -fno-validate-pch")
endfunction()

function(tare_use_strict_c99 target)
  set_target_properties(${target} PROPERTIES C_STANDARD 99 C_EXTENSIONS OFF)
  target_compile_options(${target} PRIVATE -Wall -Wextra -pedantic-errors
                                           $<$<BOOL:${TARE_WARNINGS_AS_ERRORS}>:-Werror>)
endfunction()

if(TARE_SANITIZERS MATCHES address)
  add_compile_definitions(TARE_WITH_ASAN)
endif()
if(TARE_SANITIZERS MATCHES thread)
  add_compile_definitions(TARE_WITH_TSAN)
endif()
if(TARE_SANITIZERS)
  add_compile_options(-fsanitize=${TARE_SANITIZERS} -fno-sanitize-recover=all
                      -fno-omit-frame-pointer)
  add_link_options(-fsanitize=${TARE_SANITIZERS})
  # The program holds the sanitizers' run-time library, and one in C must hold its C++ half too.
  link_libraries($<$<LINK_LANG_AND_ID:C,Clang>:-fsanitize-link-c++-runtime>
                 $<$<LINK_LANG_AND_ID:C,Clang>:stdc++>)
endif()
