if(MILLRACE_HAS_CUDA)
  add_executable(hand_written hand_written.cu)
  target_link_libraries(hand_written PRIVATE CUDA::cufft Threads::Threads)
endif()
