# Building `classify` trains the network and exports it, so it is built only when asked for.
set(FRIT_CLASSIFIER_EPOCHS 5 CACHE STRING "How long the exported classifier is trained")
set(trained_network ${CMAKE_CURRENT_BINARY_DIR}/fashion.safetensors)
add_custom_command(
  OUTPUT ${trained_network}
  COMMAND train-mlp --epochs ${FRIT_CLASSIFIER_EPOCHS} --save ${trained_network}
  COMMENT "Training the classifier"
  VERBATIM)
frit_add_export(fashion SOURCES ${CMAKE_CURRENT_LIST_DIR}/export.c ARGUMENTS ${trained_network}
                DEPENDS ${trained_network})
add_executable(classify ${CMAKE_CURRENT_LIST_DIR}/classify.c)
target_link_libraries(classify PRIVATE fashion)
set_target_properties(fashion classify PROPERTIES EXCLUDE_FROM_ALL ON EXPORT_COMPILE_COMMANDS OFF)

if(FRIT_BUILD_TESTS AND EXISTS /usr/share/datasets/fashion-mnist)
  add_test(NAME standalone_classifier
           COMMAND ${PROJECT_SOURCE_DIR}/tests/examples/check_classifier $<TARGET_FILE:train-mlp>
                   $<TARGET_FILE:fashion_generator>)
endif()
