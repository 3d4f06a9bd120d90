# The interpreter's routines are written from the prelude, once for each instruction set.
add_executable(
  frit-routines
  ${CMAKE_CURRENT_LIST_DIR}/routines_main.c ${prelude_source} base/arena.c base/error.c base/map.c
  base/text.c base/vec.c ir/graph/op.c ir/graph/type.c codegen/c/processor.c codegen/source/prelude.c)
target_include_directories(frit-routines PRIVATE . include)
target_compile_definitions(frit-routines PRIVATE _GNU_SOURCE)
target_link_libraries(frit-routines PRIVATE m)

# In every kind of build they are compiled as kernels are, whatever flags the library has.
set(routine_flags -O2 -g0 -fno-math-errno -fno-tree-vectorize -fno-stack-protector -fno-sanitize=all
                  -fno-lto)
set(routine_sets baseline)
if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64")
  list(APPEND routine_sets avx2 avx512)
  list(APPEND routine_flags -march=x86-64)
elseif(CMAKE_SYSTEM_PROCESSOR MATCHES "aarch64|arm64")
  list(APPEND routine_sets neon)
endif()
foreach(name IN LISTS routine_sets)
  set(routines ${CMAKE_CURRENT_BINARY_DIR}/routines_${name}.c)
  add_custom_command(
    OUTPUT ${routines}
    COMMAND frit-routines ${name} ${routines}.new
    COMMAND ${CMAKE_COMMAND} -E copy_if_different ${routines}.new ${routines}
    DEPENDS frit-routines
    COMMENT "Writing the interpreter's ${name} routines"
    VERBATIM)
  set_source_files_properties(${routines} PROPERTIES COMPILE_OPTIONS "${routine_flags}")
  target_sources(frit_objects PRIVATE ${routines})
endforeach()
