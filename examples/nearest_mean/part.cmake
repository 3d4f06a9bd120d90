add_executable(nearest-mean ${CMAKE_CURRENT_LIST_DIR}/main.c)
target_link_libraries(nearest-mean PRIVATE fashion_mnist frit::frit)

set(fashion_directory /usr/share/datasets/fashion-mnist)
if(FRIT_BUILD_TESTS AND EXISTS ${fashion_directory})
  # NumPy gets 6768 in f64. The differences alone would be 314 MB.
  add_test(NAME nearest_mean COMMAND nearest-mean)
  set_tests_properties(nearest_mean PROPERTIES PASS_REGULAR_EXPRESSION
                       "fused: 6768 of 10000[^\n]*, [0-9]?[0-9]\\.[0-9] MB[^\n]*\neager: 6768 of 10000")
endif()
