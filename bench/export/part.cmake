add_executable(frit-bench-export ${CMAKE_CURRENT_LIST_DIR}/speed.c)
add_executable(frit-bench-bounded ${CMAKE_CURRENT_LIST_DIR}/bounded.c)
foreach(program frit-bench-export frit-bench-bounded)
  target_sources(${program} PRIVATE ${CMAKE_CURRENT_LIST_DIR}/loaded.c)
  target_link_libraries(${program} PRIVATE frit_workloads frit::frit OpenMP::OpenMP_C
                                           ${CMAKE_DL_LIBS} m)
endforeach()
