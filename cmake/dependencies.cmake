# Finds what the library, the command and the Python package need, and names all that is missing.

set(missing_packages "")

# `result` is the variable that a search has set, and `package` is Debian's name for the thing.
macro(tare_needs result package)
  if(NOT ${result})
    list(APPEND missing_packages ${package})
  endif()
endmacro()

find_package(Threads REQUIRED)

find_package(fmt 8 QUIET)
tare_needs(fmt_FOUND libfmt-dev)
find_package(hwy 1.0 QUIET)
tare_needs(hwy_FOUND libhwy-dev)
find_library(numa_library numa)
tare_needs(numa_library libnuma-dev)
find_package(Protobuf QUIET)
tare_needs(Protobuf_FOUND libprotobuf-dev)
tare_needs(Protobuf_PROTOC_EXECUTABLE protobuf-compiler)

find_package(CLI11 QUIET)
tare_needs(CLI11_FOUND libcli11-dev)
find_package(JPEG QUIET)
tare_needs(JPEG_FOUND libjpeg-dev)
find_package(nlohmann_json QUIET)
tare_needs(nlohmann_json_FOUND nlohmann-json3-dev)
find_package(PNG QUIET)
tare_needs(PNG_FOUND libpng-dev)
find_package(tomlplusplus QUIET)
tare_needs(tomlplusplus_FOUND libtomlplusplus-dev)
find_package(PkgConfig QUIET)
tare_needs(PKG_CONFIG_FOUND pkg-config)
if(PKG_CONFIG_FOUND)
  pkg_check_modules(exif QUIET IMPORTED_TARGET libexif)
  pkg_check_modules(zip QUIET IMPORTED_TARGET libzip)
endif()
tare_needs(exif_FOUND libexif-dev)
tare_needs(zip_FOUND libzip-dev)

if(TARE_PYTHON)
  find_package(Python 3.11 QUIET COMPONENTS Interpreter Development.Module)
  tare_needs(Python_FOUND python3-dev)
endif()

if(missing_packages)
  list(JOIN missing_packages " " names)
  message(FATAL_ERROR "tare needs system packages that are missing or too old. On Debian or Ubuntu:\n"
                      "  sudo apt-get install ${names}\n")
endif()
