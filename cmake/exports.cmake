# Links libtare with the version script that write_exports.cmake makes.

set(exports ${PROJECT_BINARY_DIR}/exports.map)
file(GLOB_RECURSE headers CONFIGURE_DEPENDS include/*.h core/*.h allocators/*.h ops/*.h)
add_custom_command(
  OUTPUT ${exports}
  COMMAND ${CMAKE_COMMAND} -DROOT=${PROJECT_SOURCE_DIR} -DOUTPUT=${exports}
          -P ${CMAKE_CURRENT_LIST_DIR}/write_exports.cmake
  DEPENDS ${headers} cmake/exports.map.in cmake/write_exports.cmake
  VERBATIM)
target_sources(tare PRIVATE ${exports})
target_link_options(tare PRIVATE "LINKER:--version-script=${exports}")
set_target_properties(tare PROPERTIES LINK_DEPENDS ${exports})
