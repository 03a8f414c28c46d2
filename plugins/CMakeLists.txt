# The stages that ship. They see only the public headers, as anyone's plugin does.
include_directories(.)
add_compile_options("$<$<COMPILE_LANGUAGE:CXX>:-fno-math-errno;-fno-trapping-math;-ffp-contract=fast>")

find_package(PkgConfig REQUIRED)
pkg_check_modules(FFTW REQUIRED IMPORTED_TARGET fftw3 fftw3f)
pkg_check_modules(CAIRO REQUIRED IMPORTED_TARGET cairo)
pkg_check_modules(PCAP REQUIRED IMPORTED_TARGET libpcap)
pkg_check_modules(OPENBLAS REQUIRED IMPORTED_TARGET openblas)

# What several plugins use. Each links only the objects that it needs.
file(GLOB shared_sources CONFIGURE_DEPENDS io/*.cpp formats/*.cpp)
add_library(millrace_plugin_parts STATIC
  ${shared_sources} numeric/window.cpp unpack/encoding.cpp
  file/gatherer.cpp file/players.cpp file/output_file.cpp file/series.cpp file/shared_file.cpp
  file/destination.cpp file/part_log.cpp file/recorder.cpp file/sidecar.cpp
  net/address.cpp net/socket.cpp
  convert/convert.cpp shape/frame.cpp shape/view.cpp fft/fft.cpp filter/fir.cpp linalg/matmul.cpp reduce/stages.cpp reduce/coverage.cpp
  map/algebra.cpp map/parser.cpp map/map.cpp map/meaning.cpp map/result.cpp map/cuda_source.cpp)
target_link_libraries(millrace_plugin_parts PUBLIC millrace::headers Threads::Threads PRIVATE nlohmann_json::nlohmann_json)

# The targets have a prefix, since a project that takes this one in shares their names.
function(shipped_plugin name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" LINK)
  millrace_add_plugin(millrace_${name} ${arg_UNPARSED_ARGUMENTS})
  target_link_libraries(millrace_${name} PRIVATE millrace_plugin_parts ${arg_LINK})
  set_target_properties(millrace_${name} PROPERTIES OUTPUT_NAME ${name})
  millrace_ship(millrace_${name} plugins)
endfunction()

shipped_plugin(file file/file_source.cpp file/file_sink.cpp file/null_sink.cpp)
file(GLOB plot_sources CONFIGURE_DEPENDS plot/*.cpp)
shipped_plugin(plot ${plot_sources} LINK PkgConfig::CAIRO)
shipped_plugin(net net/tcp_source.cpp net/tcp_sink.cpp)
file(GLOB udp_sources CONFIGURE_DEPENDS udp/*.cpp)
shipped_plugin(udp ${udp_sources} LINK PkgConfig::PCAP Threads::Threads)
shipped_plugin(app app/app.cpp)
shipped_plugin(signal signal/signal_source.cpp)
shipped_plugin(transfer_cpu transfer/transfer_cpu.cpp)
shipped_plugin(unpack_cpu unpack/unpack_cpu.cpp)
shipped_plugin(convert_cpu convert/convert_cpu.cpp)
shipped_plugin(shape_cpu shape/frame_cpu.cpp shape/view_cpu.cpp)
shipped_plugin(fft_cpu fft/fft_cpu.cpp LINK fftw3_threads fftw3f_threads PkgConfig::FFTW)
shipped_plugin(linalg_cpu linalg/matmul_cpu.cpp LINK PkgConfig::OPENBLAS)
shipped_plugin(filter_cpu filter/fir_cpu.cpp LINK fftw3_threads fftw3f_threads PkgConfig::FFTW)
shipped_plugin(elementwise_cpu elementwise/elementwise_cpu.cpp)
shipped_plugin(reduce_cpu reduce/reduce_cpu.cpp)
shipped_plugin(detect_cpu detect/detect_cpu.cpp)
shipped_plugin(map_cpu map/map_cpu.cpp)

if(MILLRACE_HAS_CUDA)
  shipped_plugin(transfer_cuda transfer/transfer_cuda.cpp LINK CUDA::cudart)
  shipped_plugin(unpack_cuda unpack/unpack_cuda.cu)
  shipped_plugin(convert_cuda convert/convert_cuda.cu)
  shipped_plugin(shape_cuda shape/frame_cuda.cu shape/view_cuda.cu)
  shipped_plugin(fft_cuda fft/fft_cuda.cu LINK CUDA::cufft)
  shipped_plugin(linalg_cuda linalg/matmul_cuda.cu LINK CUDA::cublas)
  shipped_plugin(filter_cuda filter/fir_cuda.cu LINK CUDA::cufft)
  shipped_plugin(elementwise_cuda elementwise/elementwise_cuda.cu)
  shipped_plugin(reduce_cuda reduce/reduce_cuda.cu)
  shipped_plugin(detect_cuda detect/detect_cuda.cu)
  shipped_plugin(map_cuda map/map_cuda.cu map/runtime_kernel.cpp LINK CUDA::cudart ${MILLRACE_NVRTC})
endif()
