add_executable(train-mlp ${CMAKE_CURRENT_LIST_DIR}/train.c ${CMAKE_CURRENT_LIST_DIR}/network.c)
target_link_libraries(train-mlp PRIVATE fashion_mnist frit::frit m)

if(FRIT_BUILD_TESTS AND EXISTS ${fashion_directory})
  # At least 86% in the fifth epoch.
  add_test(NAME train_mlp COMMAND train-mlp)
  set_tests_properties(train_mlp PROPERTIES PASS_REGULAR_EXPRESSION
                       "epoch 5  loss [0-9.]+  test accuracy (8[6-9]|9[0-9])\\.")
endif()

if(TARGET frit::mpi)
  add_executable(train-mlp-parallel ${CMAKE_CURRENT_LIST_DIR}/train_parallel.c
                                    ${CMAKE_CURRENT_LIST_DIR}/network.c)
  target_link_libraries(train-mlp-parallel PRIVATE fashion_mnist frit::mpi m)
endif()
