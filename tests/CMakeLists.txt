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

file(GLOB sources CONFIGURE_DEPENDS core/*.cpp)
add_executable(core_tests ${sources})
target_include_directories(core_tests PRIVATE .)
target_link_libraries(core_tests PRIVATE millrace GTest::gmock GTest::gtest_main)
add_dependencies(core_tests probes_cpu pipeline)

include(GoogleTest)
gtest_discover_tests(core_tests DISCOVERY_MODE PRE_TEST PROPERTIES TIMEOUT 300)
