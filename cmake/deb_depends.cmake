# Sets the .deb's dependencies from all but the CUDA and MPI modules, so that it also installs without those.
if(NOT CPACK_GENERATOR STREQUAL DEB)
  return()
endif()
set(root "${CPACK_TEMPORARY_DIRECTORY}")
file(GLOB_RECURSE binaries "${root}/*/pipeline" "${root}/*.so")
list(FILTER binaries EXCLUDE REGEX "(cuda[^/]*|mpi_transport.so|completions/pipeline)$")
# dpkg-shlibdeps wants to be in a source package.
set(work "${root}/../shlibdeps")
file(WRITE "${work}/debian/control" "")
execute_process(COMMAND dpkg-shlibdeps -O ${binaries} WORKING_DIRECTORY "${work}"
  OUTPUT_VARIABLE found OUTPUT_STRIP_TRAILING_WHITESPACE ERROR_VARIABLE complaints RESULT_VARIABLE status)
if(NOT status EQUAL 0)
  message(FATAL_ERROR "dpkg-shlibdeps (of dpkg-dev) failed: ${status} ${complaints}")
endif()
string(REPLACE "shlibs:Depends=" "" CPACK_DEBIAN_PACKAGE_DEPENDS "${found}")
