# The programs for GPT-2 and Llama, and what they share. They are left out where PCRE2 or Jansson is
# missing.
pkg_check_modules(language_deps IMPORTED_TARGET libpcre2-8 jansson)
if(NOT language_deps_FOUND)
  return()
endif()
file(GLOB language_sources CONFIGURE_DEPENDS ${CMAKE_CURRENT_LIST_DIR}/*.c)
add_library(language STATIC ${language_sources})
target_include_directories(language PUBLIC ${CMAKE_CURRENT_LIST_DIR})
target_link_libraries(language PUBLIC frit::frit PkgConfig::language_deps m)

function(add_language_model name)
  cmake_parse_arguments(its "" "" "SOURCES;PROGRAMS" ${ARGN})
  list(TRANSFORM its_SOURCES PREPEND examples/${name}/)
  add_library(${name} STATIC ${its_SOURCES})
  target_link_libraries(${name} PUBLIC language)
  foreach(program IN LISTS its_PROGRAMS)
    add_executable(${name}-${program} examples/${name}/${program}.c)
    target_link_libraries(${name}-${program} PRIVATE ${name})
  endforeach()
endfunction()

add_language_model(gpt2 SOURCES checkpoint.c model.c PROGRAMS generate finetune tokenize)
add_language_model(llama SOURCES chat.c load.c model.c PROGRAMS generate score)
