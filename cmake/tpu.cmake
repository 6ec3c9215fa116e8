# The TPU back end, libtare_tpu.so. It needs PJRT's header to be built, and a plug-in only to run.

option(TARE_TPU "Build the TPU back end if PJRT's header is found" ON)
option(TARE_REQUIRE_TPU "Fail if PJRT's header is missing" OFF)

# A plug-in is not built with the sanitizers, and a cross build has none to test with.
if(NOT TARE_TPU OR TARE_SANITIZERS OR CMAKE_CROSSCOMPILING)
  return()
endif()

# The hint is where `tools/scripts/setup pjrt` puts it.
find_path(pjrt_headers pjrt_c_api.h
          HINTS ${PROJECT_SOURCE_DIR}/build/pjrt/xla_plugins/xla_cpu_pjrt/include)
if(NOT EXISTS ${pjrt_headers}/pjrt_c_api.h)
  if(TARE_REQUIRE_TPU)
    message(FATAL_ERROR "PJRT's header was not found, and this build requires it. "
                        "`tools/scripts/setup pjrt` installs it.")
  endif()
  message(NOTICE "No pjrt_c_api.h: building without the TPU back end. "
                 "`tools/scripts/setup pjrt` installs it.")
  return()
endif()

tare_find_sources(tpu_sources ops/tpu)
file(GLOB forms CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/ops/*/*_stablehlo.cpp)
add_library(tare_tpu MODULE ${tpu_sources} ${forms})
tare_compile_by_folder(tare_tpu)
set_source_files_properties(${forms} PROPERTIES UNITY_GROUP forms) # Each is only a page or two.
target_compile_options(tare_tpu PRIVATE $<$<CONFIG:Release>:-O1>) # It only writes text.
target_include_directories(tare_tpu SYSTEM PRIVATE ${pjrt_headers})
target_link_libraries(tare_tpu PRIVATE tare tare_internals)
target_link_options(tare_tpu PRIVATE "LINKER:--version-script=${PROJECT_SOURCE_DIR}/cmake/backend.map"
                                     LINKER:--no-undefined)
