find_package(yaml-cpp REQUIRED)
find_package(fmt REQUIRED)
find_package(spdlog REQUIRED)

add_library(millrace_headers INTERFACE)
add_library(millrace::headers ALIAS millrace_headers)
target_include_directories(millrace_headers INTERFACE include)
millrace_require_cxx20(millrace_headers)

add_library(millrace_memory STATIC memory/memory.cpp)
target_include_directories(millrace_memory PUBLIC .)
target_link_libraries(millrace_memory PUBLIC millrace::headers)

file(GLOB sources CONFIGURE_DEPENDS config/*.cpp registry/*.cpp plan/*.cpp marks/*.cpp backend/*.cpp runtime/*.cpp
  runtime/*/*.cpp report/*.cpp probe/*.cpp)
add_library(millrace_core STATIC ${sources})
target_link_libraries(millrace_core
  PUBLIC millrace_memory Threads::Threads
  PRIVATE $<IF:$<TARGET_EXISTS:yaml-cpp::yaml-cpp>,yaml-cpp::yaml-cpp,yaml-cpp> fmt::fmt nlohmann_json::nlohmann_json
          ${CMAKE_DL_LIBS})

millrace_precompile(millrace_core)

add_library(millrace SHARED api/embedded_pipeline.cpp api/millrace.cpp)
add_library(millrace::millrace ALIAS millrace)
target_compile_definitions(millrace PRIVATE MILLRACE_VERSION="${PROJECT_VERSION}")
target_link_libraries(millrace PUBLIC millrace::headers PRIVATE millrace_core)
set(exports ${CMAKE_CURRENT_SOURCE_DIR}/api/exports.map)
# Never unloaded, as the plugins that it has loaded are not.
target_link_options(millrace PRIVATE LINKER:--version-script=${exports} LINKER:-z,nodelete LINKER:--as-needed)
set_target_properties(millrace PROPERTIES
  VERSION ${PROJECT_VERSION} SOVERSION 1 LINK_DEPENDS ${exports}
  LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)

include(cli/template/embed.cmake)
include(serve/embed.cmake)
file(GLOB sources CONFIGURE_DEPENDS cli/*.cpp contract/*.cpp job/*.cpp serve/*.cpp)
add_executable(millrace_pipeline ${sources})
add_executable(millrace::pipeline ALIAS millrace_pipeline)
set_target_properties(millrace_pipeline PROPERTIES OUTPUT_NAME pipeline)
target_include_directories(millrace_pipeline PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
target_compile_definitions(millrace_pipeline PRIVATE MILLRACE_VERSION="${PROJECT_VERSION}")
target_link_libraries(millrace_pipeline PRIVATE millrace_core Boost::program_options spdlog::spdlog nlohmann_json::nlohmann_json)
millrace_precompile(millrace_pipeline)

# What the program and the library load as they run.
add_custom_target(millrace_modules)
add_dependencies(millrace_pipeline millrace_modules)
add_dependencies(millrace millrace_modules)

# millrace_ship(TARGET FOLDER): a module of ours, for that folder under lib/millrace.
function(millrace_ship target folder)
  set_target_properties(${target} PROPERTIES
    PREFIX "" LIBRARY_OUTPUT_DIRECTORY ${MILLRACE_LIBRARY_DIR}/${folder} INSTALL_RPATH_USE_LINK_PATH ON)
  add_dependencies(millrace_modules ${target})
  if(MILLRACE_INSTALL)
    install(TARGETS ${target} DESTINATION lib/millrace/${folder})
  endif()
endfunction()

if(MILLRACE_HAS_CUDA)
  add_library(millrace_cuda_backend MODULE backend/cuda/backend.cpp backend/cuda/memory.cpp
    backend/cuda/empty_kernel.cu)
  target_link_libraries(millrace_cuda_backend PRIVATE millrace_memory CUDA::cudart ${CMAKE_DL_LIBS})
  set_target_properties(millrace_cuda_backend PROPERTIES OUTPUT_NAME cuda_backend)
  millrace_ship(millrace_cuda_backend "")
endif()

if(MILLRACE_MPI)
  find_package(PkgConfig REQUIRED)
  pkg_check_modules(OPEN_MPI QUIET IMPORTED_TARGET ompi-c)
endif()
if(MILLRACE_MPI AND OPEN_MPI_FOUND)
  add_library(millrace_mpi_transport MODULE job/mpi/transport.cpp)
  target_include_directories(millrace_mpi_transport PRIVATE .)
  target_compile_definitions(millrace_mpi_transport PRIVATE OMPI_SKIP_MPICXX)
  target_link_libraries(millrace_mpi_transport PRIVATE millrace::headers PkgConfig::OPEN_MPI)
  set_target_properties(millrace_mpi_transport PROPERTIES OUTPUT_NAME mpi_transport)
  millrace_ship(millrace_mpi_transport "")
endif()
