find_package(GTest REQUIRED)

# Each gets a folder of its own, to be named with --plugin-dir.
function(test_plugin name folder)
  millrace_add_plugin(${name} ${ARGN})
  target_include_directories(${name} PRIVATE .)
  set_target_properties(${name} PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests/${folder})
endfunction()

test_plugin(probes_cpu probes plugins/probes_cpu.cpp)
test_plugin(plain_c plain_c plugins/plain_c.c)
test_plugin(newer_abi newer_abi plugins/newer_abi.c)
test_plugin(no_plugin no_plugin plugins/no_plugin.c)
if(MILLRACE_HAS_CUDA)
  test_plugin(probes_cuda probes plugins/probes_cuda.cu)
  test_plugin(gain gain ../examples/gain.cu)
  # As nvcc builds a user's plugin by default.
  set_target_properties(gain PROPERTIES CUDA_RUNTIME_LIBRARY Static)
endif()

add_library(fuzz_targets STATIC fuzz/targets.cpp)
target_include_directories(fuzz_targets PUBLIC .)
target_link_libraries(fuzz_targets PUBLIC millrace)
file(GLOB findings CONFIGURE_DEPENDS fuzz/findings/*)
file(COPY ${findings} DESTINATION findings)
if(MILLRACE_SANITIZE MATCHES fuzzer)
  add_executable(fuzzer fuzz/entry.cpp)
  target_link_options(fuzzer PRIVATE -fsanitize=fuzzer)
  add_dependencies(fuzzer file udp  unpack_cpu signal convert_cpu linalg_cpu map_cpu)
else()
  # So that it is compiled and linted in every build.
  add_library(fuzzer OBJECT fuzz/entry.cpp)
endif()
target_link_libraries(fuzzer PRIVATE fuzz_targets)

file(GLOB sources CONFIGURE_DEPENDS core/*.cpp)
add_executable(core_tests ${sources})
target_link_libraries(core_tests PRIVATE fuzz_targets GTest::gmock GTest::gtest_main)
add_dependencies(core_tests probes_cpu pipeline)

include(GoogleTest)
gtest_discover_tests(core_tests DISCOVERY_MODE PRE_TEST PROPERTIES TIMEOUT 300)
