# A script that writes OUTPUT from exports.map.in, with fingerprints of the headers under ROOT.
#
# They go into the names of symbol versions, so the system's loader refuses a binary from other
# headers before any of its code runs, and no source has to be compiled again when one changes.

# Comments and spacing do not count.
function(fingerprint result)
  set(code "")
  foreach(header IN LISTS ARGN)
    file(READ ${header} text)
    string(REGEX REPLACE "//[^\n]*|[ \n]+" "" text "${text}")
    string(APPEND code "${text}")
  endforeach()
  string(SHA256 hash "${code}")
  string(SUBSTRING ${hash} 0 12 hash)
  set(${result} ${hash} PARENT_SCOPE)
endfunction()

file(GLOB public ${ROOT}/include/tare/*.h)
list(FILTER public EXCLUDE REGEX "/c_[a-z]+\\.h$")
file(GLOB_RECURSE all ${ROOT}/include/*.h ${ROOT}/core/*.h ${ROOT}/allocators/*.h ${ROOT}/ops/*.h)
fingerprint(public_fingerprint ${public})
fingerprint(private_fingerprint ${all})
configure_file(${CMAKE_CURRENT_LIST_DIR}/exports.map.in ${OUTPUT} @ONLY)
