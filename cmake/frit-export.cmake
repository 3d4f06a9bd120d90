# frit_add_export(NAME SOURCES generator.c ... [LIBRARIES ...] [ARGUMENTS ...] [DEPENDS ...] [OPENMP])
# frit_add_export(NAME GENERATOR program [ARGUMENTS ...] [DEPENDS ...] [OPENMP])
#
# Makes the static library NAME from the function of that name which a generator program exports.
# The generator is built from SOURCES and linked to frit and LIBRARIES. When cross-compiling, or to
# export several functions from one program, give a target or a path as GENERATOR instead.
#
# It is run as `generator DIRECTORY ARGUMENTS...`, and again whenever it or DEPENDS change. It must
# export NAME into DIRECTORY, which the variable NAME_DIRECTORY holds afterwards. With CUDA among the
# options, it must export for that target. The library does not link frit.
function(frit_add_export name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "OPENMP;CUDA" "GENERATOR" "SOURCES;LIBRARIES;ARGUMENTS;DEPENDS")
  if(arg_UNPARSED_ARGUMENTS OR (arg_SOURCES AND arg_GENERATOR) OR NOT (arg_SOURCES OR arg_GENERATOR))
    message(FATAL_ERROR "frit_add_export(${name}) needs either SOURCES or GENERATOR after the name")
  endif()
  if(NOT arg_CUDA AND NOT CMAKE_C_COMPILER_LOADED)
    message(FATAL_ERROR "frit_add_export(${name}) makes C source: add C to the project's LANGUAGES")
  endif()
  if(arg_SOURCES)
    set(arg_GENERATOR ${name}_generator)
    add_executable(${arg_GENERATOR} ${arg_SOURCES})
    target_link_libraries(${arg_GENERATOR} PRIVATE frit::frit ${arg_LIBRARIES})
  endif()

  set(directory "${CMAKE_CURRENT_BINARY_DIR}/${name}_export")
  set(source "${directory}/${name}.c")
  if(arg_CUDA)
    string(APPEND source "u")
  endif()
  add_custom_command(
    OUTPUT "${source}" "${directory}/${name}.h"
    COMMAND "${arg_GENERATOR}" "${directory}" ${arg_ARGUMENTS}
    DEPENDS "${arg_GENERATOR}" ${arg_DEPENDS}
    COMMENT "Exporting ${name}"
    VERBATIM)

  add_library(${name} STATIC "${source}" "${directory}/${name}.h")
  target_include_directories(${name} PUBLIC "${directory}")
  target_compile_options(${name} PRIVATE "$<$<COMPILE_LANGUAGE:C>:-O2;-fno-fast-math;-ffp-contract=off;-fno-math-errno>")
  target_link_libraries(${name} PRIVATE m)
  if(arg_OPENMP)
    find_package(OpenMP REQUIRED COMPONENTS C)
    target_link_libraries(${name} PRIVATE OpenMP::OpenMP_C)
  endif()
  set(${name}_DIRECTORY "${directory}" PARENT_SCOPE)
endfunction()
