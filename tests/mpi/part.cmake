# Two ranks on this machine alone, sharing one kernel cache. The variables are Open MPI's: talk over
# loopback only, and run in a container as root or on one core. MPI itself leaks at exit.
if(TARGET frit::mpi)
  set(two_ranks ${CMAKE_COMMAND} -E env OMPI_MCA_pml=ob1 OMPI_MCA_btl=self,tcp
      OMPI_MCA_btl_tcp_if_include=lo OMPI_MCA_oob_tcp_if_include=lo OMPI_MCA_mpi_yield_when_idle=1
      OMPI_MCA_rmaps_base_oversubscribe=1 PRTE_MCA_rmaps_default_mapping_policy=:oversubscribe
      OMPI_ALLOW_RUN_AS_ROOT=1 OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1 ASAN_OPTIONS=detect_leaks=0
      ${MPIEXEC_EXECUTABLE} ${MPIEXEC_NUMPROC_FLAG} 2)

  add_executable(mpi_collectives ${CMAKE_CURRENT_LIST_DIR}/collectives.c)
  target_link_libraries(mpi_collectives PRIVATE frit::mpi)
  add_test(NAME mpi_collectives COMMAND ${two_ranks} $<TARGET_FILE:mpi_collectives>)
  set_tests_properties(mpi_collectives PROPERTIES TIMEOUT 300)
endif()

if(TARGET train-mlp-parallel AND EXISTS ${fashion_directory})
  add_executable(same_weights ${CMAKE_CURRENT_LIST_DIR}/same_weights.c)
  target_link_libraries(same_weights PRIVATE frit::frit)
  set(briefly --epochs 1 --steps 20 --save)
  add_test(NAME mpi_train_one_process COMMAND train-mlp ${briefly} one_process.safetensors)
  add_test(NAME mpi_train_two_ranks
           COMMAND ${two_ranks} $<TARGET_FILE:train-mlp-parallel> ${briefly} two_ranks.safetensors)
  add_test(NAME mpi_training_matches_one_process
           COMMAND same_weights one_process.safetensors two_ranks.safetensors)
  set_tests_properties(mpi_train_one_process mpi_train_two_ranks PROPERTIES
                       FIXTURES_SETUP mpi_weights TIMEOUT 300)
  set_tests_properties(mpi_training_matches_one_process PROPERTIES FIXTURES_REQUIRED mpi_weights)
endif()
