add_executable(frit-bench-export ${CMAKE_CURRENT_LIST_DIR}/speed.c)
target_link_libraries(frit-bench-export PRIVATE frit_workloads frit::frit OpenMP::OpenMP_C
                                                ${CMAKE_DL_LIBS} m)
