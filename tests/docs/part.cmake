# A C block of the manual that is followed by a text block is a program, and must print that text.
# Every C block of the tutorial is one.

file(GLOB pages CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/docs/*.md)
list(FILTER pages EXCLUDE REGEX "api\\.md$")
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${pages})
foreach(page IN LISTS pages)
  get_filename_component(topic ${page} NAME_WE)
  file(READ ${page} rest)
  string(REGEX MATCHALL "```c\n" blocks "${rest}")
  set(number 0)
  while(rest MATCHES "```c\n(#include ([^`]|`[^`])*)```\n\n```text\n([^`]*)```(.*)")
    math(EXPR number "${number} + 1")
    set(name ${topic}_${number})
    set(stem ${PROJECT_BINARY_DIR}/manual/${name})
    set(rest "${CMAKE_MATCH_4}")
    file(GENERATE OUTPUT ${stem}.c CONTENT "${CMAKE_MATCH_1}")
    file(GENERATE OUTPUT ${stem}.txt CONTENT "${CMAKE_MATCH_3}")
    add_executable(${name} ${stem}.c)
    target_link_libraries(${name} PRIVATE frit::frit)
    add_test(NAME ${name} COMMAND bash -c "set -o pipefail && \"$0\" | diff \"$1\" -"
                                  $<TARGET_FILE:${name}> ${stem}.txt)
  endwhile()
  list(LENGTH blocks block_count)
  if(topic STREQUAL "tutorial" AND (number EQUAL 0 OR NOT number EQUAL block_count))
    message(FATAL_ERROR "A program in ${page} is not followed by its output")
  endif()
endforeach()

# The public headers are C++ too.
add_test(NAME headers_compile_as_cxx
         COMMAND ${CMAKE_C_COMPILER} -x c++ -std=c++11 -Wall -Wextra -Wpedantic -Werror -fsyntax-only
                 -I${PROJECT_SOURCE_DIR}/include ${CMAKE_CURRENT_LIST_DIR}/headers.cpp)
