add_executable(gauss-newton ${CMAKE_CURRENT_LIST_DIR}/gauss_newton.c)
target_link_libraries(gauss-newton PRIVATE frit::frit m)
if(FRIT_BUILD_TESTS)
  add_test(NAME gauss_newton COMMAND gauss-newton)
  set_tests_properties(gauss_newton PROPERTIES PASS_REGULAR_EXPRESSION
    "converged: amplitude 2\\.(49|50)[0-9]*, decay 0\\.(39|40)[0-9]*, frequency (2\\.99|3\\.00)")
endif()
