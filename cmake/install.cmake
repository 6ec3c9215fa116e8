# What `cmake --install` gives. Every path in the tree is relative, so that it can be moved.

include(CMakePackageConfigHelpers)

function(tare_relative_path result from to)
  file(RELATIVE_PATH path ${CMAKE_INSTALL_FULL_${from}} ${CMAKE_INSTALL_FULL_${to}})
  set(${result} ${path} PARENT_SCOPE)
endfunction()

# A target looks for libraries in these places, and where the build found those from outside. It
# does so in the build folder too, where CMake would otherwise pad the list with empty entries,
# which stand for the working directory.
function(tare_search_for_libraries target)
  set_property(TARGET ${target} APPEND PROPERTY INSTALL_RPATH ${ARGN})
  set_target_properties(${target} PROPERTIES BUILD_WITH_INSTALL_RPATH ON
                                             INSTALL_RPATH_USE_LINK_PATH ON)
endfunction()

tare_relative_path(bin_to_lib BINDIR LIBDIR)
tare_search_for_libraries(tare)
tare_search_for_libraries(tare_command $ORIGIN/${bin_to_lib} $ORIGIN/../lib)
install(TARGETS tare_command)
install(TARGETS tare EXPORT tare INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
install(DIRECTORY include/tare TYPE INCLUDE FILES_MATCHING PATTERN "*.h")
install(FILES LICENSE TYPE DOC)

foreach(backend tare_cuda tare_tpu)
  if(TARGET ${backend})
    tare_search_for_libraries(${backend} $ORIGIN)
    install(TARGETS ${backend} DESTINATION ${CMAKE_INSTALL_LIBDIR})
  endif()
endforeach()

set(package_folder ${CMAKE_INSTALL_LIBDIR}/cmake/tare)
install(EXPORT tare NAMESPACE tare:: FILE tare-targets.cmake DESTINATION ${package_folder})
write_basic_package_version_file(tare-config-version.cmake COMPATIBILITY AnyNewerVersion)
install(FILES cmake/tare-config.cmake ${PROJECT_BINARY_DIR}/tare-config-version.cmake
        DESTINATION ${package_folder})

tare_relative_path(lib_to_include LIBDIR INCLUDEDIR)
configure_file(cmake/tare.pc.in tare.pc @ONLY)
install(FILES ${PROJECT_BINARY_DIR}/tare.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)
