cmake_minimum_required(VERSION 3.25)
project(millrace VERSION 0.1.0 LANGUAGES C CXX)

option(MILLRACE_CUDA "Build the CUDA back end and stages if there is a toolkit" ON)
option(MILLRACE_TESTS "Build the tests and benchmarks" ${PROJECT_IS_TOP_LEVEL})
option(MILLRACE_WERROR "Treat warnings as errors" OFF)
set(MILLRACE_SANITIZE "" CACHE STRING "Value for -fsanitize, such as thread or address,undefined")

if(PROJECT_IS_TOP_LEVEL AND NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "" FORCE)
endif()
set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_VISIBILITY_INLINES_HIDDEN ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
# The program finds the rest by this layout.
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
set(MILLRACE_LIBRARY_DIR ${PROJECT_BINARY_DIR}/lib/millrace)

add_compile_options("$<$<COMPILE_LANGUAGE:C,CXX>:-Wall;-Wextra;$<$<BOOL:${MILLRACE_WERROR}>:-Werror>>")
# GCC 12 wrongly reports overlapping copies inside std::string.
add_compile_options($<$<COMPILE_LANG_AND_ID:CXX,GNU>:-Wno-restrict>)
if(MILLRACE_SANITIZE)
  add_compile_options("$<$<COMPILE_LANGUAGE:C,CXX>:-fsanitize=${MILLRACE_SANITIZE};-fno-sanitize-recover=all;-O1;-g1>")
  # GCC warns of each memory fence in Asio, which ThreadSanitizer does not model.
  add_compile_options($<$<COMPILE_LANG_AND_ID:CXX,GNU>:-Wno-tsan>)
  add_link_options(-fsanitize=${MILLRACE_SANITIZE})
endif()

include(cmake/cuda.cmake)
include(cmake/add_plugin.cmake)

find_package(Threads REQUIRED)
find_package(Boost 1.74 CONFIG REQUIRED COMPONENTS program_options)
find_package(nlohmann_json REQUIRED)

add_subdirectory(framework)
add_subdirectory(plugins)
if(MILLRACE_TESTS)
  enable_testing()
  add_subdirectory(tests)
  add_subdirectory(bench)
endif()
