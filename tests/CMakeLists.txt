find_package(GTest REQUIRED)
include(GoogleTest)

# Each gets a folder of its own, to be named with --plugin-dir.
function(test_plugin name folder)
  millrace_add_plugin(${name} ${ARGN})
  target_include_directories(${name} PRIVATE .)
  set_target_properties(${name} PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests/${folder})
endfunction()

test_plugin(probes_cpu probes plugins/probes_cpu.cpp)
test_plugin(fusing fusing plugins/fusing.cpp)
test_plugin(describing describing plugins/describing.cpp)
test_plugin(tabling tabling plugins/tabling.cpp)
test_plugin(scales_only describing plugins/scales_only.cpp)
target_include_directories(scales_only BEFORE PRIVATE compatibility/programs/1.0/include)
test_plugin(plain_c plain_c plugins/plain_c.c)
test_plugin(longer longer plugins/longer.c)
test_plugin(wrong_cpu wrong plugins/wrong_cpu.cpp)
test_plugin(troubled troubled plugins/troubled.cpp)
test_plugin(newer_abi newer_abi plugins/newer_abi.c)
test_plugin(no_plugin no_plugin plugins/no_plugin.c)
add_library(fault_injector MODULE faults/injector.cpp)
target_compile_options(fault_injector PRIVATE -fno-sanitize=all -U_FORTIFY_SOURCE)
target_link_options(fault_injector PRIVATE -fno-sanitize=all)
target_link_libraries(fault_injector PRIVATE ${CMAKE_DL_LIBS})
set_target_properties(fault_injector PROPERTIES
  PREFIX "" CXX_VISIBILITY_PRESET default LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests/faults)
# Takes the place of the CUDA back end, in a copy of the build folder.
add_library(mock_gpu MODULE faults/mock_gpu.cpp)
target_link_libraries(mock_gpu PRIVATE millrace_memory)
set_target_properties(mock_gpu PROPERTIES PREFIX "" LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests/faults)
test_plugin(old_kernels old_kernels plugins/old_kernels.cpp)
if(TARGET millrace_binding_soapy)
  # A driver for SoapySDR, with no radio behind it.
  find_package(PkgConfig REQUIRED)
  pkg_check_modules(DRIVER_API REQUIRED QUIET IMPORTED_TARGET SoapySDR)
  add_library(scripted_radio MODULE radio/scripted_radio.cpp)
  target_link_libraries(scripted_radio PRIVATE PkgConfig::DRIVER_API)
  target_compile_options(scripted_radio PRIVATE ${MILLRACE_LIGHT_OPTIMISATION})
  set_target_properties(scripted_radio PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests/radio)
endif()
# The project that new-plugin writes, so that it is linted.
add_library(template_test OBJECT ../framework/cli/template/test.cpp)
target_link_libraries(template_test PRIVATE millrace::headers)
if(MILLRACE_HAS_CUDA)
  target_sources(template_test PRIVATE ../framework/cli/template/stage.cu)
  test_plugin(probes_cuda probes plugins/probes_cuda.cu)
  test_plugin(wrong_cuda wrong plugins/wrong_cuda.cu)
  # Once it is preloaded, its soname passes for the driver's. The file must not have that name, or a run could find it unasked.
  add_library(idle_cuda MODULE faults/idle_cuda.cpp)
  target_link_libraries(idle_cuda PRIVATE CUDA::toolkit)
  target_link_options(idle_cuda PRIVATE LINKER:-soname,libcuda.so.1)
  set_target_properties(idle_cuda PROPERTIES
    PREFIX "" CXX_VISIBILITY_PRESET default LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests/faults)
endif()

block()
  set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests/examples)
  set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests/examples)
  # As a user's project has it by default.
  set(CMAKE_CUDA_RUNTIME_LIBRARY Static)
  add_subdirectory(../examples example_objects)
endblock()

add_subdirectory(compatibility)

# zmq_source takes its input only from a socket, so its parser is called directly.
add_library(fuzz_targets OBJECT fuzz/targets.cpp ../plugins/network/tag_header.cpp ../plugins/lib/formats/gnuradio/pmt_parser.cpp)
target_include_directories(fuzz_targets PUBLIC . PRIVATE ../plugins)
target_link_libraries(fuzz_targets PUBLIC millrace_core PRIVATE nlohmann_json::nlohmann_json)
millrace_use_profile(fuzz_targets framework_light)
file(GLOB findings CONFIGURE_DEPENDS fuzz/findings/*)
file(COPY ${findings} DESTINATION findings)
if(MILLRACE_SANITIZE MATCHES fuzzer)
  add_executable(fuzzer fuzz/entry.cpp)
  target_link_options(fuzzer PRIVATE -fsanitize=fuzzer)
  foreach(plugin file udp unpack_cpu signal convert_cpu linalg_cpu map_cpu format_flac format_hdf5 format_psrfits)
    add_dependencies(fuzzer millrace_${plugin})
  endforeach()
else()
  # So that it is compiled and linted in every build.
  add_library(fuzzer OBJECT fuzz/entry.cpp)
endif()
target_link_libraries(fuzzer PRIVATE fuzz_targets)

# test_program(FOLDER LIBRARY...) builds FOLDER_tests from the GoogleTest files in that folder.
function(test_program folder)
  set(target ${folder}_tests)
  file(GLOB sources CONFIGURE_DEPENDS ${folder}/*.cpp)
  add_executable(${target} ${sources})
  target_link_libraries(${target} PRIVATE ${ARGN} GTest::gmock GTest::gtest_main)
  target_compile_options(${target} PRIVATE ${MILLRACE_LIGHT_OPTIMISATION})
  millrace_precompile(${target} gmock/gmock.h)
  millrace_unity(${target})
  gtest_discover_tests(${target} DISCOVERY_MODE PRE_TEST PROPERTIES TIMEOUT 300)
endfunction()

test_program(core fuzz_targets millrace_core nlohmann_json::nlohmann_json)
add_dependencies(core_tests probes_cpu millrace_modules)

# The algorithms of plugins/lib, with no pipeline round them.
test_program(dsp millrace_lib_correlate millrace_lib_dsp millrace_lib_fftw millrace_lib_gaps millrace_lib_jit)
if(MILLRACE_HAS_CUDA)
  target_sources(dsp_tests PRIVATE dsp/byte_mma_test.cu)
  set_target_properties(dsp_tests PROPERTIES CUDA_RUNTIME_LIBRARY Static)
endif()

# These see only the public headers and the shared library.
test_program(embedding millrace::millrace)
if(MILLRACE_HAS_CUDA)
  target_sources(embedding_tests PRIVATE embedding/gpu_loans_test.cu)
  set_target_properties(embedding_tests PROPERTIES CUDA_RUNTIME_LIBRARY Static)
endif()
