# The workloads leave the choice of frit's library to whatever links them.
add_library(frit_workloads STATIC bench/workloads.c bench/formulas.c)
target_include_directories(frit_workloads PUBLIC bench PRIVATE include)
target_link_libraries(frit_workloads PRIVATE m)

include(CheckCCompilerFlag)
check_c_compiler_flag(-march=native FRIT_HAS_MARCH_NATIVE)
set_source_files_properties(bench/machine.c PROPERTIES COMPILE_OPTIONS
                            "-O2;-ffp-contract=fast;$<$<BOOL:${FRIT_HAS_MARCH_NATIVE}>:-march=native>")
add_executable(frit-bench bench/main.c bench/measure.c bench/machine.c)
target_link_libraries(frit-bench PRIVATE frit_workloads frit::frit OpenMP::OpenMP_C m)
