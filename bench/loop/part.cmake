add_executable(frit-bench-loop ${CMAKE_CURRENT_LIST_DIR}/speed.c)
target_compile_options(frit-bench-loop PRIVATE -O2 -ffp-contract=fast
                       $<$<BOOL:${FRIT_HAS_MARCH_NATIVE}>:-march=native>)
target_link_libraries(frit-bench-loop PRIVATE frit::frit OpenMP::OpenMP_C m)
