frit_add_export(arm SOURCES ${CMAKE_CURRENT_LIST_DIR}/export.c)
add_executable(arm-kinematics ${CMAKE_CURRENT_LIST_DIR}/main.c)
target_link_libraries(arm-kinematics PRIVATE arm m)

if(FRIT_BUILD_TESTS)
  add_test(NAME arm_kinematics COMMAND arm-kinematics)
endif()
