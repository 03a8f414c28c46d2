# What keeps the build short: ccache, precompiled headers, unity builds, and less optimisation where no sample passes.

# A launcher of the user's own is left alone, and so is the choice of a project that takes this one in.
find_program(MILLRACE_CCACHE ccache)
if(MILLRACE_CCACHE AND PROJECT_IS_TOP_LEVEL)
  foreach(language C CXX CUDA)
    if(NOT DEFINED CMAKE_${language}_COMPILER_LAUNCHER)
      # Depend mode saves running the preprocessor twice. ccache needs the sloppiness to take precompiled headers.
      set(CMAKE_${language}_COMPILER_LAUNCHER
        env CCACHE_DEPEND=1 CCACHE_SLOPPINESS=pch_defines,time_macros ${MILLRACE_CCACHE})
    endif()
  endforeach()
endif()
# Clang would refuse a cached precompiled header for its time stamps.
add_compile_options("$<$<COMPILE_LANG_AND_ID:CXX,Clang>:SHELL:-Xclang -fno-pch-timestamp>")

# The compile option for code that no sample or block passes through. Debug builds keep their own level.
set(MILLRACE_LIGHT_OPTIMISATION $<$<AND:$<COMPILE_LANGUAGE:CXX>,$<NOT:$<CONFIG:Debug,MinSizeRel>>>:-O1>)

# millrace_precompile(TARGET [HEADER...]) precompiles the standard headers that most files use, and any others.
function(millrace_precompile target)
  set(headers algorithm array atomic chrono cmath complex condition_variable deque filesystem fstream functional map
    memory mutex numeric optional ranges set span sstream string thread variant vector ${ARGN})
  list(TRANSFORM headers REPLACE ".+" "$<$<COMPILE_LANGUAGE:CXX>:<\\0$<ANGLE-R>>")
  target_precompile_headers(${target} PRIVATE ${headers})
endfunction()

# millrace_add_profile(NAME [OPTIONS option...] [HEADERS header...]) defines a way to compile, which targets can share:
# the current folder's compile options, any more, and a header precompiled with just those.
function(millrace_add_profile name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "OPTIONS;HEADERS")
  set(empty ${CMAKE_CURRENT_BINARY_DIR}/empty.cpp)
  file(CONFIGURE OUTPUT ${empty} CONTENT "")
  add_library(millrace_profile_${name} OBJECT ${empty})
  set_target_properties(millrace_profile_${name} PROPERTIES MILLRACE_OPTIONS "${arg_OPTIONS}" EXPORT_COMPILE_COMMANDS OFF)
  target_compile_options(millrace_profile_${name} PRIVATE ${arg_OPTIONS})
  target_link_libraries(millrace_profile_${name} PRIVATE millrace::headers)
  millrace_precompile(millrace_profile_${name} ${arg_HEADERS})
endfunction()

# millrace_use_profile(TARGET NAME) compiles a library of C++ files in that way.
function(millrace_use_profile target name)
  get_target_property(options millrace_profile_${name} MILLRACE_OPTIONS)
  target_compile_options(${target} PRIVATE ${options})
  target_precompile_headers(${target} REUSE_FROM millrace_profile_${name})
endfunction()

# millrace_unity(TARGET) compiles the target's C++ files in groups. The files of a group are from one folder and its
# sub-folders. Larger groups would make the first build a little shorter, and the one after an edit longer.
function(millrace_unity target)
  set(most_files 10)
  set_target_properties(${target} PROPERTIES UNITY_BUILD ${MILLRACE_UNITY} UNITY_BUILD_MODE GROUP)
  # GCC takes a file that another includes for a header.
  target_compile_options(${target} PRIVATE $<$<COMPILE_LANG_AND_ID:CXX,GNU>:-Wno-subobject-linkage>)
  get_target_property(sources ${target} SOURCES)
  list(FILTER sources INCLUDE REGEX "\\.cpp$")
  set(folders "")
  foreach(source ${sources})
    cmake_path(ABSOLUTE_PATH source OUTPUT_VARIABLE path)
    cmake_path(RELATIVE_PATH path)
    string(REGEX REPLACE "/.*" "" folder ${path})
    list(APPEND folders ${folder})
    list(APPEND files_in_${folder} ${source})
  endforeach()
  list(REMOVE_DUPLICATES folders)
  foreach(folder ${folders})
    list(LENGTH files_in_${folder} count)
    math(EXPR groups "(${count} + ${most_files} - 1) / ${most_files}")
    foreach(source ${files_in_${folder}})
      list(FIND files_in_${folder} ${source} index)
      math(EXPR group "${index} * ${groups} / ${count}")
      set_source_files_properties(${source} PROPERTIES UNITY_GROUP ${folder}_${group})
    endforeach()
  endforeach()
endfunction()
