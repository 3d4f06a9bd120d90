# The same user's project, with no C in it.
cmake_minimum_required(VERSION 3.22)
project(user LANGUAGES CXX)

find_package(frit 0.1 REQUIRED COMPONENTS static)
add_compile_options(-Wall -Wextra -Wpedantic -Werror)
configure_file(../user.c user.cpp COPYONLY)

add_executable(with_shared ${PROJECT_BINARY_DIR}/user.cpp)
add_executable(with_static ${PROJECT_BINARY_DIR}/user.cpp)
target_link_libraries(with_shared PRIVATE frit::frit)
target_link_libraries(with_static PRIVATE frit::static)
