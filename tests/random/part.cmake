add_executable(random-programs ${CMAKE_CURRENT_LIST_DIR}/random_programs.c)
target_link_libraries(random-programs PRIVATE frit_test_support frit_poison)
target_link_libraries(compiled_graphs_test PRIVATE frit_poison)
