# All that the plugins share and that is not a stage: a static library for each folder that has .cpp files.

# plugin_library(FOLDER ...) builds millrace_lib_NAME, where NAME is the last part of the folder's path.
#   USES name...      the others of these libraries that it needs
#   LINK library...   other people's libraries
#   EXCEPT regex      files that are built elsewhere
#   LIGHT regex       files that no sample or block passes through, which are optimised less
function(plugin_library folder)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "EXCEPT;LIGHT" "USES;LINK")
  cmake_path(GET folder FILENAME name)
  set(target millrace_lib_${name})
  list(TRANSFORM arg_USES PREPEND millrace_lib_)
  set(libraries millrace_lib_headers ${arg_USES} ${arg_LINK})

  file(GLOB_RECURSE sources CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} ${folder}/*.cpp)
  if(arg_EXCEPT)
    list(FILTER sources EXCLUDE REGEX ${arg_EXCEPT})
  endif()
  if(arg_LIGHT)
    set(light ${sources})
    list(FILTER light INCLUDE REGEX ${arg_LIGHT})
    list(REMOVE_ITEM sources ${light})
    add_library(${target}_light OBJECT ${light})
    target_link_libraries(${target}_light PRIVATE ${libraries})
    millrace_use_profile(${target}_light plugins_light)
    millrace_unity(${target}_light)
    list(APPEND sources $<TARGET_OBJECTS:${target}_light>)
  endif()
  add_library(${target} STATIC ${sources})
  target_link_libraries(${target} PUBLIC ${libraries})
  millrace_use_profile(${target} plugins)
  millrace_unity(${target})
endfunction()

add_library(millrace_lib_headers INTERFACE)
target_include_directories(millrace_lib_headers INTERFACE ${PROJECT_SOURCE_DIR}/plugins)
target_link_libraries(millrace_lib_headers INTERFACE millrace::headers Boost::headers Threads::Threads)

# For the headers of dsp/ that call FFTW.
add_library(millrace_lib_fftw INTERFACE)
target_link_libraries(millrace_lib_fftw INTERFACE fftw3_threads fftw3f_threads PkgConfig::FFTW)

plugin_library(dsp/reduce USES dsp)
plugin_library(dsp EXCEPT "/(reduce|correlate)/")
plugin_library(dsp/correlate USES dsp reduce LINK PkgConfig::OPENBLAS)
plugin_library(gaps USES reduce)
plugin_library(jit EXCEPT "/(runtime_kernel|kernel_compiler)\\.cpp$" LIGHT ".")
plugin_library(io LINK ${CMAKE_DL_LIBS})
if(MILLRACE_URING)
  pkg_check_modules(URING QUIET IMPORTED_TARGET liburing)
endif()
if(MILLRACE_URING AND URING_FOUND)
  target_link_libraries(millrace_lib_io PRIVATE PkgConfig::URING)
  set_source_files_properties(io/uring_driver.cpp PROPERTIES COMPILE_DEFINITIONS MILLRACE_HAS_URING)
elseif(MILLRACE_URING)
  message(STATUS "No liburing (liburing-dev), so threads will keep a disk's requests in flight")
endif()
plugin_library(description LINK nlohmann_json::nlohmann_json LIGHT ".")
plugin_library(formats USES description io dsp EXCEPT "/(weights|hdf5|flac|cfitsio)/"
  LIGHT "((blue|gnuradio|sdriq|dada|npy|sigproc|wav|meta|annotation)_reader|(meta|annotation|dada)_writer|blue_header|sigproc_(header|meta|channels)|mark5b_reader|_keywords|named_facts|_chunk|_paths|_index|_signatures|_description|_extension|capture_fields|_tags|csv_(head|heading|columns)|format_choice|format_table)\\.cpp$")
plugin_library(formats/weights USES formats LIGHT ".")
plugin_library(configure USES weights LIGHT ".")
plugin_library(playback USES formats)
plugin_library(recorder USES formats)
plugin_library(sockets USES formats)
plugin_library(packets USES sockets LINK PkgConfig::PCAP)
plugin_library(drawing USES description io dsp LINK PkgConfig::CAIRO)

if(MILLRACE_HAS_CUDA)
  file(GLOB_RECURSE headers CONFIGURE_DEPENDS dsp/*.cuh dsp/*.hpp gaps/*.hpp gpu/*.cuh gpu/*.hpp jit/*.cuh jit/*.hpp)
  add_custom_command(OUTPUT kernel_headers.cpp DEPENDS ${headers} ${PROJECT_SOURCE_DIR}/cmake/embed_kernels.cmake
    COMMAND ${CMAKE_COMMAND} -DROOT=${PROJECT_SOURCE_DIR}/plugins -DOUTPUT=kernel_headers.cpp
      -P ${PROJECT_SOURCE_DIR}/cmake/embed_kernels.cmake)
  set_source_files_properties(kernel_headers.cpp PROPERTIES SKIP_PRECOMPILE_HEADERS ON)
  add_library(millrace_lib_jit_cuda STATIC jit/runtime_kernel.cpp jit/kernel_compiler.cpp kernel_headers.cpp)
  target_link_libraries(millrace_lib_jit_cuda PUBLIC millrace_lib_jit CUDA::cudart ${MILLRACE_NVRTC})
  millrace_use_profile(millrace_lib_jit_cuda plugins_light)
endif()
