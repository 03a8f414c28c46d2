# Sets MILLRACE_HAS_CUDA, and enables the language if there is a toolkit.
set(MILLRACE_HAS_CUDA OFF)
if(MILLRACE_CUDA)
  if(NOT CMAKE_CUDA_COMPILER AND NOT DEFINED ENV{CUDACXX})
    find_program(MILLRACE_NVCC nvcc PATHS /usr/local/cuda/bin)
    if(MILLRACE_NVCC)
      set(CMAKE_CUDA_COMPILER ${MILLRACE_NVCC})
    endif()
  endif()
  if(CMAKE_CUDA_COMPILER OR DEFINED ENV{CUDACXX})
    set(MILLRACE_HAS_CUDA ON)
  endif()
endif()

# `./dev run` names this machine's cards here, as in "86;90", or says "none". It comes from the environment so that any
# other configuring of the folder brings back all GPU code. The cache only records it.
set(MILLRACE_LOCAL_GPUS "$ENV{MILLRACE_LOCAL_GPUS}" CACHE INTERNAL "")
if(MILLRACE_HAS_CUDA AND MILLRACE_LOCAL_GPUS STREQUAL none)
  set(MILLRACE_HAS_CUDA OFF)
  set(MILLRACE_GPU_NOTICE "This machine has no working NVIDIA driver, so the GPU code is left out. ./dev build compiles it.")
endif()

if(MILLRACE_HAS_CUDA)
  if(NOT DEFINED CMAKE_CUDA_ARCHITECTURES AND NOT DEFINED ENV{CUDAARCHS})
    # Newer cards compile the PTX of the last one when a plugin is first used.
    set(architectures 75-real 80-real 90)
    if(CMAKE_SYSTEM_PROCESSOR MATCHES "aarch64|arm64")
      # Jetson Orin. Unlike other cards, it is not promised to run the code of an earlier one of its generation.
      list(INSERT architectures 2 87-real)
    endif()
    set(CMAKE_CUDA_ARCHITECTURES ${architectures} CACHE STRING "GPU architectures to build for")
  endif()
  set(CMAKE_CUDA_VISIBILITY_PRESET hidden)
  set(CMAKE_CUDA_RUNTIME_LIBRARY Shared)
  enable_language(CUDA)
  find_package(CUDAToolkit 12 REQUIRED)
  # Not the target CUDA::nvrtc, which links the driver.
  set(MILLRACE_NVRTC ${CUDA_nvrtc_LIBRARY})
  add_compile_options("$<$<COMPILE_LANGUAGE:CUDA>:--expt-relaxed-constexpr;$<$<BOOL:${MILLRACE_WERROR}>:-Werror=all-warnings>>")

  if(MILLRACE_LOCAL_GPUS)
    execute_process(COMMAND ${CMAKE_CUDA_COMPILER} --list-gpu-code OUTPUT_VARIABLE known ERROR_QUIET)
    string(REGEX MATCHALL "[0-9]+" known "${known}")
    set(unknown ${MILLRACE_LOCAL_GPUS})
    list(REMOVE_ITEM unknown ${known})
    # A card that is newer than the toolkit needs the PTX of the usual build.
    if(NOT unknown)
      list(TRANSFORM MILLRACE_LOCAL_GPUS APPEND -real OUTPUT_VARIABLE CMAKE_CUDA_ARCHITECTURES)
      list(JOIN MILLRACE_LOCAL_GPUS ", sm_" cards)
      set(MILLRACE_GPU_NOTICE "The GPU code is only for this machine (sm_${cards}). ./dev build compiles it for all cards.")
    endif()
  endif()
else()
  message(STATUS "No CUDA toolkit in use: building the CPU back end only")
  # What an earlier build left would still be loaded, however out of date.
  file(GLOB stale ${MILLRACE_LIBRARY_DIR}/cuda_backend.so ${MILLRACE_LIBRARY_DIR}/plugins/*_cuda.so)
  if(stale)
    file(REMOVE ${stale})
  endif()
endif()

if(MILLRACE_GPU_NOTICE)
  message(NOTICE "${MILLRACE_GPU_NOTICE}")
endif()
