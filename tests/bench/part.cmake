if(NOT TARGET frit_workloads) # Tests need the workloads even when the examples are left out.
  include(bench/part.cmake)
endif()
target_link_libraries(workloads_test PRIVATE frit_workloads frit_objects)
add_test(NAME frit_bench COMMAND frit-bench --json --seconds 0.01 tiny)
set_tests_properties(frit_bench PROPERTIES PASS_REGULAR_EXPRESSION "\"tiny\".*\"fused_kernels\": 1,")
