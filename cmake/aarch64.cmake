# Builds for 64-bit Arm on another processor, with what `tools/scripts/setup arm` installs.

set(CMAKE_SYSTEM_NAME Linux)
set(CMAKE_SYSTEM_PROCESSOR aarch64)
set(CMAKE_C_COMPILER aarch64-linux-gnu-gcc)
set(CMAKE_CXX_COMPILER aarch64-linux-gnu-g++)

cmake_path(SET arm_root NORMALIZE ${CMAKE_CURRENT_LIST_DIR}/../build/arm_libraries)
set(arm_library_path ${arm_root}/usr/lib/aarch64-linux-gnu:${arm_root}/lib/aarch64-linux-gnu)
set(CMAKE_FIND_ROOT_PATH ${arm_root})
set(CMAKE_FIND_ROOT_PATH_MODE_PROGRAM NEVER)
foreach(kind LIBRARY INCLUDE PACKAGE)
  set(CMAKE_FIND_ROOT_PATH_MODE_${kind} ONLY)
endforeach()
set(ENV{PKG_CONFIG_SYSROOT_DIR} ${arm_root})
set(ENV{PKG_CONFIG_LIBDIR} ${arm_root}/usr/lib/aarch64-linux-gnu/pkgconfig)
set(CMAKE_CXX_FLAGS_INIT "-isystem ${arm_root}/usr/include/aarch64-linux-gnu")
set(CMAKE_EXE_LINKER_FLAGS_INIT -Wl,-rpath-link,${arm_library_path})
set(CMAKE_CROSSCOMPILING_EMULATOR
    qemu-aarch64 -L /usr/aarch64-linux-gnu -E LD_LIBRARY_PATH=${arm_library_path})

# The tests in Python take emulated/ for a build folder.
list(JOIN CMAKE_CROSSCOMPILING_EMULATOR " " emulator)
foreach(program tare tare_tests)
  set(script ${CMAKE_BINARY_DIR}/emulated/bin/${program})
  file(WRITE ${script} "#!/bin/sh\nexec ${emulator} ${CMAKE_BINARY_DIR}/bin/${program} \"$@\"\n")
  file(CHMOD ${script} PERMISSIONS OWNER_READ OWNER_WRITE OWNER_EXECUTE)
endforeach()
file(CREATE_LINK ../CMakeCache.txt ${CMAKE_BINARY_DIR}/emulated/CMakeCache.txt SYMBOLIC)
