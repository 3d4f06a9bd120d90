# Each C block of the tutorial is a program, and the text block after it is what it must print.

set(tutorial ${PROJECT_SOURCE_DIR}/docs/tutorial.md)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${tutorial})
file(READ ${tutorial} rest)
set(number 0)
while(rest MATCHES "```c\n(([^`]|`[^`])*)```\n\n```text\n([^`]*)```(.*)")
  math(EXPR number "${number} + 1")
  set(name tutorial_${number})
  set(stem ${PROJECT_BINARY_DIR}/tutorial/${name})
  set(rest "${CMAKE_MATCH_4}")
  file(GENERATE OUTPUT ${stem}.c CONTENT "${CMAKE_MATCH_1}")
  file(GENERATE OUTPUT ${stem}.txt CONTENT "${CMAKE_MATCH_3}")
  add_executable(${name} ${stem}.c)
  target_link_libraries(${name} PRIVATE frit::frit)
  add_test(NAME ${name} COMMAND bash -c "set -o pipefail && \"$0\" | diff \"$1\" -"
                                $<TARGET_FILE:${name}> ${stem}.txt)
endwhile()
if(rest MATCHES "```c\n" OR number EQUAL 0)
  message(FATAL_ERROR "A program in ${tutorial} is not followed by its output")
endif()

# The public headers are C++ too.
add_test(NAME headers_compile_as_cxx
         COMMAND ${CMAKE_C_COMPILER} -x c++ -std=c++11 -Wall -Wextra -Wpedantic -Werror -fsyntax-only
                 -I${PROJECT_SOURCE_DIR}/include ${CMAKE_CURRENT_LIST_DIR}/headers.cpp)
