# Embeds the prelude in the library.
file(GLOB prelude_files CONFIGURE_DEPENDS ${CMAKE_CURRENT_LIST_DIR}/prelude/*)
set(prelude_source ${CMAKE_CURRENT_BINARY_DIR}/prelude_files.c)
add_custom_command(
  OUTPUT ${prelude_source}
  COMMAND ${CMAKE_COMMAND} -DFOLDER=${CMAKE_CURRENT_LIST_DIR}/prelude -DOUTPUT=${prelude_source} -P
          ${CMAKE_CURRENT_LIST_DIR}/embed.cmake
  DEPENDS ${prelude_files} ${CMAKE_CURRENT_LIST_DIR}/embed.cmake
  COMMENT "Embedding the prelude"
  VERBATIM)
target_sources(frit_objects PRIVATE ${prelude_source})

# Exports name the version that made them.
set_source_files_properties(${CMAKE_CURRENT_LIST_DIR}/export/header.c
                            PROPERTIES COMPILE_DEFINITIONS FRIT_VERSION="${PROJECT_VERSION}")
