find_package(yaml-cpp REQUIRED)
find_package(fmt REQUIRED)
find_package(spdlog REQUIRED)

add_library(millrace_headers INTERFACE)
add_library(millrace::headers ALIAS millrace_headers)
target_include_directories(millrace_headers INTERFACE include)

add_library(millrace_memory STATIC memory/memory.cpp)
target_include_directories(millrace_memory PUBLIC .)
target_link_libraries(millrace_memory PUBLIC millrace::headers)

file(GLOB sources CONFIGURE_DEPENDS config/*.cpp registry/*.cpp plan/*.cpp backend/*.cpp runtime/*.cpp report/*.cpp)
add_library(millrace STATIC ${sources})
target_link_libraries(millrace
  PUBLIC millrace_memory Threads::Threads
  PRIVATE $<IF:$<TARGET_EXISTS:yaml-cpp::yaml-cpp>,yaml-cpp::yaml-cpp,yaml-cpp> fmt::fmt nlohmann_json::nlohmann_json
          ${CMAKE_DL_LIBS})

file(GLOB sources CONFIGURE_DEPENDS cli/*.cpp)
add_executable(pipeline ${sources})
target_compile_definitions(pipeline PRIVATE MILLRACE_VERSION="${PROJECT_VERSION}")
target_link_libraries(pipeline PRIVATE millrace Boost::program_options spdlog::spdlog)

if(MILLRACE_HAS_CUDA)
  add_library(cuda_backend MODULE backend/cuda/backend.cpp backend/cuda/memory.cpp)
  target_link_libraries(cuda_backend PRIVATE millrace_memory CUDA::cudart)
  set_target_properties(cuda_backend PROPERTIES PREFIX "" LIBRARY_OUTPUT_DIRECTORY ${MILLRACE_LIBRARY_DIR})
  add_dependencies(pipeline cuda_backend)
endif()
