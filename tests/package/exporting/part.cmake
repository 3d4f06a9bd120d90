if(NOT CMAKE_C_FLAGS MATCHES "sanitize|coverage")
  add_test(NAME installed_export_function COMMAND ${CMAKE_CURRENT_LIST_DIR}/check ${PROJECT_BINARY_DIR})
endif()
