# frit::mpi uses only frit's public API, so that the core needs no MPI.
if(MPI_C_FOUND AND NOT SKBUILD)
  file(GLOB mpi_sources CONFIGURE_DEPENDS ${CMAKE_CURRENT_LIST_DIR}/*.c)
  add_library(frit_mpi SHARED ${mpi_sources})
  add_library(frit::mpi ALIAS frit_mpi)
  set_target_properties(frit_mpi PROPERTIES EXPORT_NAME mpi INSTALL_RPATH $ORIGIN
                        VERSION ${PROJECT_VERSION} SOVERSION ${frit_abi})
  target_include_directories(frit_mpi PUBLIC $<BUILD_INTERFACE:${CMAKE_CURRENT_LIST_DIR}/include>)
  target_compile_definitions(frit_mpi PRIVATE _GNU_SOURCE)
  # Once installed it names no MPI, so that find_package(frit) works for those who have none.
  target_link_libraries(frit_mpi PUBLIC frit $<BUILD_INTERFACE:MPI::MPI_C> PRIVATE ${CMAKE_DL_LIBS})
  install(TARGETS frit_mpi EXPORT frit-targets)
  install(DIRECTORY ${CMAKE_CURRENT_LIST_DIR}/include/frit TYPE INCLUDE)
endif()
