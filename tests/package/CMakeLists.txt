# A user's project, built against the installed package by `check`.
cmake_minimum_required(VERSION 3.22)
project(user LANGUAGES C)

find_package(frit 0.1 REQUIRED COMPONENTS static)
add_compile_options(-Wall -Wextra -Wpedantic -Werror)

add_executable(with_shared user.c)
add_executable(with_static user.c)
target_link_libraries(with_shared PRIVATE frit::frit)
target_link_libraries(with_static PRIVATE frit::static)
