add_executable(random-programs ${CMAKE_CURRENT_LIST_DIR}/random_programs.c)
target_link_libraries(random-programs PRIVATE frit_test_support)
