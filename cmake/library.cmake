# The library is compiled once, into frit_objects, where the tests can reach internal functions.
# frit::frit (shared) and frit::static are made from it and show only the public symbols.

file(GLOB_RECURSE frit_sources CONFIGURE_DEPENDS
     base/*.c ir/*.c passes/*.c codegen/*.c runtime/*.c tensor/*.c import/*.c)
list(FILTER frit_sources EXCLUDE REGEX "/prelude/[^/]*$|_main\\.c$")
set(frit_links Threads::Threads PkgConfig::frit_dependencies m ${CMAKE_DL_LIBS})

add_library(frit_objects STATIC ${frit_sources})
target_include_directories(frit_objects PUBLIC . include)
target_compile_definitions(frit_objects PUBLIC _GNU_SOURCE)
target_compile_options(frit_objects PRIVATE -fno-semantic-interposition)
target_link_libraries(frit_objects PUBLIC ${frit_links})

# Hidden symbols can be made local only once every reference to them is inside one object file.
set(frit_merged ${PROJECT_BINARY_DIR}/frit.o)
add_custom_command(
  OUTPUT ${frit_merged}
  COMMAND ${CMAKE_LINKER} -r --whole-archive $<TARGET_FILE:frit_objects> -o ${frit_merged}
  COMMAND ${CMAKE_OBJCOPY} --localize-hidden ${frit_merged}
  DEPENDS frit_objects
  COMMENT "Hiding frit's internal symbols"
  VERBATIM)
add_custom_target(frit_merge DEPENDS ${frit_merged})

add_library(frit SHARED ${frit_merged})
add_library(frit_static STATIC ${frit_merged})
add_library(frit::frit ALIAS frit)
add_library(frit::static ALIAS frit_static)
set_target_properties(frit PROPERTIES VERSION ${PROJECT_VERSION} SOVERSION ${frit_abi})
set_target_properties(frit_static PROPERTIES OUTPUT_NAME frit EXPORT_NAME static)
# Threads that frit has used keep destructors that point into it, so it is never unloaded.
target_link_options(frit PRIVATE LINKER:-Bsymbolic-functions LINKER:-z,nodelete)
foreach(library frit frit_static)
  add_dependencies(${library} frit_merge)
  set_target_properties(${library} PROPERTIES LINKER_LANGUAGE C)
  target_link_libraries(${library} PRIVATE ${frit_links})
  target_include_directories(${library} INTERFACE $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>
                                                  $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>)
endforeach()
