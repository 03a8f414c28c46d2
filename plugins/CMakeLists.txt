# The stages that ship. They see only the public headers, as anyone's plugin does.
add_compile_options("$<$<COMPILE_LANGUAGE:CXX>:-fno-math-errno;-fno-trapping-math;-ffp-contract=fast>")
# With --gc-sections, a plugin keeps only the functions of plugins/lib that it calls.
add_compile_options("$<$<COMPILE_LANGUAGE:CXX>:-ffunction-sections;-fdata-sections>")

find_package(PkgConfig REQUIRED)
pkg_check_modules(FFTW REQUIRED IMPORTED_TARGET fftw3 fftw3f)
pkg_check_modules(CAIRO REQUIRED IMPORTED_TARGET cairo)
pkg_check_modules(PCAP REQUIRED IMPORTED_TARGET libpcap)
pkg_check_modules(OPENBLAS REQUIRED IMPORTED_TARGET openblas)

millrace_add_profile(plugins HEADERS millrace/stage.hpp)
millrace_add_profile(plugins_light OPTIONS ${MILLRACE_LIGHT_OPTIMISATION} HEADERS millrace/stage.hpp)

add_subdirectory(lib)

# Parameters and shape rules, which a stage's CPU and CUDA plugins share. No sample passes through them.
file(GLOB sources CONFIGURE_DEPENDS astronomy/*.cpp events/*.cpp filter/*.cpp linalg/*.cpp math/*.cpp shape/*.cpp
  spectral/*.cpp transfer/*.cpp)
list(FILTER sources EXCLUDE REGEX "_(cpu|cuda)\\.cpp$")
add_library(millrace_stage_rules STATIC ${sources})
target_link_libraries(millrace_stage_rules PUBLIC
  millrace_lib_configure millrace_lib_description millrace_lib_dsp millrace_lib_gaps millrace_lib_jit)
millrace_use_profile(millrace_stage_rules plugins_light)
millrace_unity(millrace_stage_rules)

# shipped_plugin(NAME SOURCE... [LINK library...]) builds lib/millrace/plugins/NAME.so. Its target is millrace_NAME, since
# a project that takes this one in shares the names of targets.
function(shipped_plugin name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" LINK)
  millrace_add_plugin(millrace_${name} ${arg_UNPARSED_ARGUMENTS})
  if(name MATCHES "_(cpu|cuda)$")
    target_link_libraries(millrace_${name} PRIVATE millrace_stage_rules)
  endif()
  target_link_libraries(millrace_${name} PRIVATE ${arg_LINK})
  target_link_options(millrace_${name} PRIVATE LINKER:--gc-sections)
  if(NOT MILLRACE_SANITIZE)
    # A library that is missing from LINK fails the build, not the run.
    target_link_options(millrace_${name} PRIVATE LINKER:--no-undefined)
  endif()
  set_target_properties(millrace_${name} PROPERTIES OUTPUT_NAME ${name})
  if(NOT name MATCHES "_cuda$")
    millrace_use_profile(millrace_${name} plugins)
  endif()
  millrace_ship(millrace_${name} plugins)
endfunction()

# Ninja starts on these in order, so the slowest to compile come first.
if(MILLRACE_HAS_CUDA)
  shipped_plugin(reduce_cuda math/reduce_cuda.cu LINK millrace_lib_jit_cuda)
  shipped_plugin(correlate_cuda math/correlate_cuda.cu LINK millrace_lib_jit_cuda)
  shipped_plugin(fft_cuda spectral/fft_cuda.cu LINK CUDA::cufft millrace_lib_jit_cuda)
  shipped_plugin(filter_cuda filter/fir_cuda.cu filter/compiled_fir_cuda.cpp LINK CUDA::cufft millrace_lib_fftw millrace_lib_jit_cuda)
  shipped_plugin(detect_cuda events/detect_cuda.cpp LINK millrace_lib_jit_cuda)
  shipped_plugin(burst_cuda astronomy/dedisperse_cuda.cpp astronomy/normalize_cuda.cpp astronomy/boxcar_cuda.cpp
    LINK millrace_lib_jit_cuda)
  shipped_plugin(iir_cuda filter/iir_cuda.cpp LINK millrace_lib_jit_cuda)
  shipped_plugin(pulsar_cuda astronomy/dechirp_cuda.cpp astronomy/fold_cuda.cpp astronomy/stokes_cuda.cpp
    LINK millrace_lib_jit_cuda)
  shipped_plugin(demodulate_cuda math/demodulate_cuda.cpp LINK millrace_lib_jit_cuda)
  shipped_plugin(unpack_cuda math/unpack_cuda.cu)
  shipped_plugin(elementwise_cuda math/power_cuda.cpp math/mix_cuda.cpp LINK millrace_lib_jit_cuda)
  shipped_plugin(map_cuda math/map_cuda.cpp LINK millrace_lib_jit_cuda)
  shipped_plugin(convert_cuda math/convert_cuda.cpp LINK millrace_lib_jit_cuda)
  shipped_plugin(linalg_cuda linalg/matmul_cuda.cu LINK CUDA::cublas millrace_lib_jit_cuda)
  shipped_plugin(solve_cuda linalg/solve_cuda.cu LINK CUDA::cublas)
  shipped_plugin(shape_cuda shape/frame_cuda.cpp shape/transpose_slice_cuda.cpp shape/unframe_pad_cuda.cpp
    LINK millrace_lib_jit_cuda)
  shipped_plugin(concat_cuda shape/concat_cuda.cu)
  shipped_plugin(gate_cuda events/gate_cuda.cu)
  shipped_plugin(transfer_cuda transfer/transfer_cuda.cu)
endif()

shipped_plugin(reduce_cpu math/integrate_cpu.cpp math/reduce_cpu.cpp)
shipped_plugin(correlate_cpu math/correlate_cpu.cpp LINK millrace_lib_correlate)
shipped_plugin(fft_cpu spectral/fft_cpu.cpp LINK millrace_lib_fftw)
shipped_plugin(filter_cpu filter/fir_cpu.cpp LINK millrace_lib_fftw)
shipped_plugin(detect_cpu events/detect_cpu.cpp)
shipped_plugin(burst_cpu astronomy/dedisperse_cpu.cpp astronomy/normalize_cpu.cpp astronomy/boxcar_cpu.cpp
  astronomy/add_sweep_cpu.cpp astronomy/sift_cpu.cpp)
shipped_plugin(iir_cpu filter/iir_cpu.cpp)
shipped_plugin(pulsar_cpu astronomy/dechirp_cpu.cpp astronomy/fold_cpu.cpp astronomy/stokes_cpu.cpp LINK millrace_lib_fftw)
shipped_plugin(demodulate_cpu math/demodulate_cpu.cpp)
shipped_plugin(cluster_cpu events/cluster_cpu.cpp)
shipped_plugin(map_cpu math/map_cpu.cpp)
shipped_plugin(convert_cpu math/convert_cpu.cpp)
shipped_plugin(unpack_cpu math/unpack_cpu.cpp)
shipped_plugin(elementwise_cpu math/power_cpu.cpp math/mix_cpu.cpp)
shipped_plugin(linalg_cpu linalg/matmul_cpu.cpp LINK PkgConfig::OPENBLAS)
shipped_plugin(solve_cpu linalg/solve_cpu.cpp LINK PkgConfig::OPENBLAS)
shipped_plugin(shape_cpu shape/frame_cpu.cpp shape/transpose_slice_cpu.cpp shape/unframe_pad_cpu.cpp)
shipped_plugin(concat_cpu shape/concat_cpu.cpp)
shipped_plugin(gate_cpu events/gate_cpu.cpp)
shipped_plugin(transfer_cpu transfer/transfer_cpu.cpp)

shipped_plugin(file file/file_source.cpp file/file_sink.cpp file/null_sink.cpp file/pack.cpp
  LINK millrace_lib_playback millrace_lib_recorder)
shipped_plugin(udp network/udp_source.cpp network/udp_sink.cpp LINK millrace_lib_packets)
shipped_plugin(net network/tcp_source.cpp network/tcp_sink.cpp LINK millrace_lib_sockets)
shipped_plugin(plot plot/plot_sink.cpp plot/plot.cpp plot/spectrum_plot.cpp plot/time_plot.cpp plot/frame_plot.cpp
  LINK millrace_lib_drawing)
millrace_unity(millrace_plot)
shipped_plugin(zmq network/zmq_source.cpp network/zmq_sink.cpp network/zmq_params.cpp network/tag_header.cpp
  LINK millrace_lib_formats millrace_lib_sockets)
shipped_plugin(soapy radio/soapy_source.cpp LINK millrace_lib_description millrace_lib_dsp millrace_lib_io)
shipped_plugin(signal signal/signal_source.cpp LINK millrace_lib_description millrace_lib_dsp millrace_lib_io)
shipped_plugin(app app/app.cpp LINK millrace_lib_description)
shipped_plugin(label shape/label_cpu.cpp shape/reshape_cpu.cpp LINK millrace_stage_rules)

# optional_module(KIND NAME PATTERN library...) builds the files that match PATTERN into lib/millrace/plugins/KINDs/NAME.so,
# which a plugin loads when it needs a library that a machine may lack.
function(optional_module kind name pattern)
  set(target millrace_${kind}_${name})
  set(exports ${CMAKE_CURRENT_SOURCE_DIR}/lib/io/optional_library.map)
  file(GLOB sources CONFIGURE_DEPENDS ${pattern})
  add_library(${target} MODULE ${sources})
  target_link_libraries(${target} PRIVATE ${ARGN})
  target_link_options(${target} PRIVATE LINKER:--version-script=${exports},--as-needed,--gc-sections)
  if(NOT MILLRACE_SANITIZE)
    target_link_options(${target} PRIVATE LINKER:--no-undefined)
  endif()
  set_target_properties(${target} PROPERTIES OUTPUT_NAME ${name} LINK_DEPENDS ${exports})
  millrace_use_profile(${target} plugins_light)
  millrace_unity(${target})
  millrace_ship(${target} plugins/${kind}s)
endfunction()

if(MILLRACE_HDF5)
  # Debian's plain hdf5 may be a build for MPI.
  pkg_search_module(LIBHDF5 QUIET IMPORTED_TARGET hdf5-serial hdf5)
  find_library(MILLRACE_HDF5_HL hdf5_hl HINTS ${LIBHDF5_LIBRARY_DIRS})
endif()
if(MILLRACE_HDF5 AND LIBHDF5_FOUND AND MILLRACE_HDF5_HL)
  optional_module(format hdf5 lib/formats/hdf5/*.cpp millrace_lib_formats ${MILLRACE_HDF5_HL} PkgConfig::LIBHDF5)
elseif(MILLRACE_HDF5)
  message(STATUS "No libhdf5 (libhdf5-dev), so HDF5 files cannot be read or written")
endif()

# module_if_found(KIND NAME PATTERN BASE PACKAGE LACK) builds such a module on the library BASE, if MILLRACE_NAME is on
# and pkg-config finds PACKAGE. If it does not, it says what the build will LACK.
function(module_if_found kind name pattern base package lack)
  string(TOUPPER ${name} option)
  if(NOT MILLRACE_${option})
    return()
  endif()
  pkg_check_modules(LIB${option} QUIET IMPORTED_TARGET ${package})
  if(LIB${option}_FOUND)
    optional_module(${kind} ${name} ${pattern} ${base} PkgConfig::LIB${option})
  else()
    message(STATUS ${lack})
  endif()
endfunction()

module_if_found(format flac lib/formats/flac/*.cpp millrace_lib_formats sndfile
  "No libsndfile (libsndfile1-dev), so FLAC files cannot be read")
module_if_found(format psrfits lib/formats/psrfits/cfitsio/*.cpp millrace_lib_formats cfitsio
  "No CFITSIO (libcfitsio-dev), so PSRFITS files cannot be read")
module_if_found(binding soapy radio/soapy_binding.cpp millrace_lib_headers SoapySDR>=0.8
  "No SoapySDR 0.8 (libsoapysdr-dev), so soapy_source cannot run")
module_if_found(binding zmq network/zmq_binding.cpp millrace_lib_headers libzmq>=4.3
  "No libzmq 4.3 (libzmq3-dev), so zmq_source and zmq_sink cannot run")
