tare_find_sources(sources commands formats inputs verify)
add_executable(tare_command ${sources})
tare_compile_by_folder(tare_command)
tare_precompile_headers(tare_command library)
set_target_properties(tare_command PROPERTIES OUTPUT_NAME tare)
target_link_libraries(tare_command PRIVATE tare tare_internals CLI11::CLI11 JPEG::JPEG
                      nlohmann_json::nlohmann_json PkgConfig::exif PkgConfig::zip PNG::PNG
                      tomlplusplus::tomlplusplus)

if(TARE_BUILD_TESTS)
  add_executable(operator_table docs/operator_table.cpp)
  target_link_libraries(operator_table PRIVATE tare tare_internals)
endif()
