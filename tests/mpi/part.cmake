# Two ranks on this machine alone, sharing one kernel cache. The variables are Open MPI's: talk over
# loopback only, and run in a container as root or on one core. MPI itself leaks at exit.
if(TARGET frit::mpi)
  set(two_ranks ${CMAKE_COMMAND} -E env OMPI_MCA_pml=ob1 OMPI_MCA_btl=self,tcp
      OMPI_MCA_btl_tcp_if_include=lo OMPI_MCA_oob_tcp_if_include=lo OMPI_MCA_mpi_yield_when_idle=1
      OMPI_MCA_rmaps_base_oversubscribe=1 PRTE_MCA_rmaps_default_mapping_policy=:oversubscribe
      OMPI_ALLOW_RUN_AS_ROOT=1 OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1 ASAN_OPTIONS=detect_leaks=0
      ${MPIEXEC_EXECUTABLE} ${MPIEXEC_NUMPROC_FLAG} 2)

  add_executable(mpi_collectives ${CMAKE_CURRENT_LIST_DIR}/collectives.c)
  target_link_libraries(mpi_collectives PRIVATE frit::mpi Threads::Threads ${CMAKE_DL_LIBS})
  add_test(NAME mpi_collectives COMMAND ${two_ranks} $<TARGET_FILE:mpi_collectives>)
  set_tests_properties(mpi_collectives PROPERTIES TIMEOUT 300)
endif()

# The same on the stand-in for CUDA: through host memory, and through a stand-in for NCCL.
if(TARGET frit::mpi AND TARGET frit_stand_in AND FRIT_HOST_CXX)
  add_library(stand_in_nccl SHARED ${CMAKE_CURRENT_LIST_DIR}/stand_in_nccl.c)
  set_target_properties(stand_in_nccl PROPERTIES OUTPUT_NAME nccl SOVERSION 2
                        LIBRARY_OUTPUT_DIRECTORY stand_in_toolkit/lib C_VISIBILITY_PRESET default)
  target_link_libraries(stand_in_nccl PRIVATE frit_stand_in MPI::MPI_C)
  set(stand_in $<TARGET_FILE:frit_stand_in>)
  add_test(NAME mpi_collectives_on_cuda
           COMMAND ${CMAKE_COMMAND} -E env FRIT_DEVICE=cuda FRIT_CUDA_DRIVER=${stand_in}
                   FRIT_NVRTC=${stand_in} CUDA_HOME=$<TARGET_FILE_DIR:stand_in_nccl>/..
                   ${two_ranks} $<TARGET_FILE:mpi_collectives>)
  set_tests_properties(mpi_collectives_on_cuda PROPERTIES LABELS cuda TIMEOUT 300)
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
