add_executable(train-mlp ${CMAKE_CURRENT_LIST_DIR}/train.c ${CMAKE_CURRENT_LIST_DIR}/network.c)
target_link_libraries(train-mlp PRIVATE fashion_mnist frit::frit m)

if(TARGET frit::mpi)
  add_executable(train-mlp-parallel ${CMAKE_CURRENT_LIST_DIR}/train_parallel.c
                                    ${CMAKE_CURRENT_LIST_DIR}/network.c)
  target_link_libraries(train-mlp-parallel PRIVATE fashion_mnist frit::mpi m)
endif()
