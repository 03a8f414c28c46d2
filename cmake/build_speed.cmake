# What keeps the build short.

# millrace_precompile(TARGET [HEADER...]): the standard headers that most files use, and any others, are parsed once.
function(millrace_precompile target)
  set(headers algorithm array atomic chrono cmath complex condition_variable deque filesystem fstream functional map
    memory mutex numeric optional ranges set span sstream string thread variant vector ${ARGN})
  list(TRANSFORM headers REPLACE ".+" "$<$<COMPILE_LANGUAGE:CXX>:<\\0$<ANGLE-R>>")
  target_precompile_headers(${target} PRIVATE ${headers})
endfunction()
