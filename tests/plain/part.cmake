if(CMAKE_C_FLAGS MATCHES "sanitize=thread")
  target_include_directories(frit_test_support BEFORE PUBLIC ${CMAKE_CURRENT_LIST_DIR})
  target_sources(frit_test_support INTERFACE ${CMAKE_CURRENT_LIST_DIR}/main.c)
endif()
