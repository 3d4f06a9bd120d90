# A library built with a sanitizer or with coverage cannot be linked by an ordinary project.
if(NOT CMAKE_C_FLAGS MATCHES "sanitize|coverage")
  add_test(NAME installed_package COMMAND ${CMAKE_CURRENT_LIST_DIR}/check ${PROJECT_BINARY_DIR})
endif()
add_test(NAME without_criterion COMMAND ${CMAKE_CURRENT_LIST_DIR}/without-criterion)
