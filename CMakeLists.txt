cmake_minimum_required(VERSION 3.22)
project(frit VERSION 0.1.0 LANGUAGES C)

set(CMAKE_C_STANDARD 11)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
find_package(OpenMP REQUIRED)
find_package(PkgConfig REQUIRED)
pkg_check_modules(deps REQUIRED IMPORTED_TARGET libxxhash jansson)
pkg_check_modules(criterion REQUIRED IMPORTED_TARGET criterion)

file(GLOB_RECURSE sources CONFIGURE_DEPENDS
     base/*.c ir/*.c passes/*.c codegen/*.c runtime/*.c tensor/*.c)
add_library(frit_objects STATIC ${sources})
target_include_directories(frit_objects PUBLIC . include)
target_compile_definitions(frit_objects PUBLIC _GNU_SOURCE)
target_compile_options(frit_objects PUBLIC -Wall -Wextra -ffp-contract=off)
target_link_libraries(frit_objects PUBLIC OpenMP::OpenMP_C PkgConfig::deps m ${CMAKE_DL_LIBS})

# A folder that needs more than its sources listed says so in a file of its own.
file(GLOB_RECURSE parts CONFIGURE_DEPENDS
     codegen/part.cmake runtime/part.cmake tests/part.cmake bench/part.cmake examples/part.cmake)

enable_testing()
file(GLOB_RECURSE tests CONFIGURE_DEPENDS tests/*_test.c)
foreach(file IN LISTS tests)
  get_filename_component(name ${file} NAME_WE)
  add_executable(${name} ${file})
  target_link_libraries(${name} PRIVATE frit_objects PkgConfig::criterion)
  add_test(NAME ${name} COMMAND ${name})
endforeach()

foreach(part IN LISTS parts)
  include(${part})
endforeach()
