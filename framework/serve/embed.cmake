# Puts the live page, with its style and script in it, into the program as the string in page.inc.
foreach(kind html css js)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${CMAKE_CURRENT_LIST_DIR}/page.${kind})
  file(READ ${CMAKE_CURRENT_LIST_DIR}/page.${kind} ${kind})
endforeach()
string(CONFIGURE "${html}" page @ONLY)
file(CONFIGURE OUTPUT ${CMAKE_CURRENT_BINARY_DIR}/page.inc CONTENT "R\"page(@page@)page\"" @ONLY)
