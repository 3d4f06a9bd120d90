cmake_minimum_required(VERSION 3.22)
project(exporting LANGUAGES C)
find_package(frit REQUIRED)

frit_add_export(shift SOURCES generator.c OPENMP)
add_executable(user user.c)
target_link_libraries(user PRIVATE shift)
