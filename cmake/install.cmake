# Installs the libraries and headers, with descriptions for find_package(frit) and pkg-config.

include(CMakePackageConfigHelpers)
set(frit_package_dir ${CMAKE_INSTALL_LIBDIR}/cmake/frit)
list(JOIN frit_packages " " frit_package_list)

install(TARGETS frit frit_static EXPORT frit-targets)
install(DIRECTORY include/frit TYPE INCLUDE)
install(FILES LICENSE TYPE DOC)
install(EXPORT frit-targets NAMESPACE frit:: DESTINATION ${frit_package_dir})

configure_package_config_file(cmake/frit-config.cmake.in frit-config.cmake
                              INSTALL_DESTINATION ${frit_package_dir})
write_basic_package_version_file(frit-config-version.cmake COMPATIBILITY SameMajorVersion)
install(FILES ${PROJECT_BINARY_DIR}/frit-config.cmake ${PROJECT_BINARY_DIR}/frit-config-version.cmake
              ${frit_modules}
        DESTINATION ${frit_package_dir})

# Paths in frit.pc count from the file itself, so that the installed tree can be moved.
file(RELATIVE_PATH frit_pc_to_lib ${CMAKE_INSTALL_FULL_LIBDIR}/pkgconfig ${CMAKE_INSTALL_FULL_LIBDIR})
file(RELATIVE_PATH frit_pc_to_include ${CMAKE_INSTALL_FULL_LIBDIR}/pkgconfig
     ${CMAKE_INSTALL_FULL_INCLUDEDIR})
configure_file(cmake/frit.pc.in frit.pc @ONLY)
install(FILES ${PROJECT_BINARY_DIR}/frit.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)
