# millrace_add_plugin(NAME SOURCES...) builds NAME.so, which exports millrace_plugin alone.
function(millrace_add_plugin name)
  set(exports ${CMAKE_CURRENT_FUNCTION_LIST_DIR}/plugin.map)
  add_library(${name} MODULE ${ARGN})
  target_link_libraries(${name} PRIVATE millrace::headers)
  target_link_options(${name} PRIVATE LINKER:--version-script=${exports} LINKER:--as-needed)
  set_target_properties(${name} PROPERTIES PREFIX "" LINK_DEPENDS ${exports})
endfunction()
