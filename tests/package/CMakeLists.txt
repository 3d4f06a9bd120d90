# A user's project, built against the installed package by `check`.
cmake_minimum_required(VERSION 3.22)
project(user LANGUAGES C CXX)

find_package(frit 0.1 REQUIRED COMPONENTS static)
add_compile_options(-Wall -Wextra -Wpedantic -Werror)
configure_file(user.c user.cpp COPYONLY)

add_executable(with_shared user.c)
add_executable(with_static user.c)
add_executable(as_cpp ${PROJECT_BINARY_DIR}/user.cpp)
target_link_libraries(with_shared PRIVATE frit::frit)
target_link_libraries(with_static PRIVATE frit::static)
target_link_libraries(as_cpp PRIVATE frit::frit)
