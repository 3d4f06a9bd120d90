# The workloads leave the choice of frit's library to whatever links them.
add_library(frit_workloads STATIC bench/workloads.c bench/formulas.c)
target_include_directories(frit_workloads PUBLIC bench PRIVATE include)
target_link_libraries(frit_workloads PRIVATE m)
