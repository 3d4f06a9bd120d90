add_library(frit_workshop STATIC ${CMAKE_CURRENT_LIST_DIR}/toolchain.c
                                 ${CMAKE_CURRENT_LIST_DIR}/workshop.c)
target_link_libraries(frit_workshop PUBLIC frit_objects PkgConfig::criterion)
target_compile_definitions(frit_workshop PUBLIC SOURCE_DIR="${PROJECT_SOURCE_DIR}")
foreach(name c_value_test c_statement_test c_math_test)
  target_link_libraries(${name} PRIVATE frit_workshop)
endforeach()
target_link_libraries(export_test PRIVATE frit_workshop frit_workloads frit_objects)
