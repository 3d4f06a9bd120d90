# The extension module frit._C, with the static library inside it.

find_package(Python REQUIRED COMPONENTS Interpreter Development.Module)
file(GLOB binding_sources CONFIGURE_DEPENDS ${CMAKE_CURRENT_LIST_DIR}/binding/*.c)
python_add_library(_C MODULE WITH_SOABI ${binding_sources})
target_compile_definitions(_C PRIVATE FRIT_PACKAGE_VERSION="${PROJECT_VERSION}")
target_link_libraries(_C PRIVATE frit::static)
target_link_options(_C PRIVATE LINKER:--exclude-libs,ALL)
if(SKBUILD)
  install(TARGETS _C DESTINATION frit)
  if(FRIT_WHEEL_LICENSES) # A folder with those of the libraries that are linked in.
    install(DIRECTORY ${FRIT_WHEEL_LICENSES}/ DESTINATION ${SKBUILD_METADATA_DIR}/licenses)
  endif()
endif()
