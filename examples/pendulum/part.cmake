add_executable(pendulum-fit ${CMAKE_CURRENT_LIST_DIR}/fit.c ${CMAKE_CURRENT_LIST_DIR}/plot.c)
target_link_libraries(pendulum-fit PRIVATE frit::frit)
frit_add_export(pendulum GENERATOR pendulum-fit)
add_executable(pendulum-check ${CMAKE_CURRENT_LIST_DIR}/check.c)
target_link_libraries(pendulum-check PRIVATE pendulum m)

if(FRIT_BUILD_TESTS)
  add_test(NAME pendulum_fit COMMAND pendulum-fit pendulum_test)
  set_tests_properties(pendulum_fit PROPERTIES PASS_REGULAR_EXPRESSION
    "fitted: stiffness 9\\.[78][0-9]*, friction 0\\.3[45][0-9]*, release (1\\.99|2\\.0).*wrote")
  add_test(NAME pendulum_check COMMAND pendulum-check)
endif()
