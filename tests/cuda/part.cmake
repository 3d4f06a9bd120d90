# The tests with the label `cuda`. They run on the stand-in, or with -DFRIT_TEST_GPU=ON on a GPU.
find_program(FRIT_HOST_CXX g++ DOC "The compiler that the CUDA stand-in runs")
if(NOT CUDAToolkit_FOUND)
  return()
endif()
option(FRIT_TEST_GPU "Run the CUDA tests on a real GPU" OFF)

cmake_path(GET CUDA_nvrtc_LIBRARY PARENT_PATH toolkit_libraries)
set(nvrtc_builtins libnvrtc-builtins.so.${CUDAToolkit_VERSION_MAJOR}.${CUDAToolkit_VERSION_MINOR})
set(cuda_tests_dir ${CMAKE_CURRENT_LIST_DIR})
file(GLOB stand_in_sources CONFIGURE_DEPENDS ${cuda_tests_dir}/stand_in/*.c)
add_library(frit_stand_in SHARED ${stand_in_sources})
set_target_properties(frit_stand_in PROPERTIES C_VISIBILITY_PRESET default)
target_include_directories(frit_stand_in SYSTEM PUBLIC ${CUDAToolkit_INCLUDE_DIRS})
target_compile_definitions(
  frit_stand_in PRIVATE _GNU_SOURCE HOST_COMPILER="${FRIT_HOST_CXX}"
                        STAND_IN_DIRECTORY="${cuda_tests_dir}/stand_in"
                        REAL_NVRTC="${CUDA_nvrtc_LIBRARY}"
                        REAL_NVRTC_BUILTINS="${toolkit_libraries}/${nvrtc_builtins}")
# Sanitizers do not know its fibers, and every access of every kernel passes through it.
target_compile_options(frit_stand_in PRIVATE -O2 -fno-sanitize=all -fno-semantic-interposition)
target_link_options(frit_stand_in PRIVATE LINKER:-Bsymbolic-functions)
target_link_libraries(frit_stand_in PRIVATE Threads::Threads m ${CMAKE_DL_LIBS})

target_link_libraries(cuda_machine_code_test PRIVATE frit_workloads frit_objects)
target_link_libraries(cuda_schedule_test PRIVATE frit_workloads frit_objects)
target_link_libraries(cuda_export_test PRIVATE frit_workloads frit_objects)
target_link_options(cuda_altered_test PRIVATE LINKER:--wrap=cuda_choose)
target_compile_definitions(cuda_export_test PRIVATE NVCC="${CUDAToolkit_NVCC_EXECUTABLE}")
target_include_directories(cuda_symbols_test SYSTEM PRIVATE ${CUDAToolkit_INCLUDE_DIRS})

set(stand_in_environment FRIT_CUDA_DRIVER FRIT_NVRTC FRIT_CUBLASLT)
list(TRANSFORM stand_in_environment APPEND =$<TARGET_FILE:frit_stand_in>)
set(on_stand_in cuda_driver_test cuda_failure_test cuda_sharing_test cuda_stand_in_test
                cuda_export_test)
foreach(test IN LISTS on_stand_in)
  target_link_libraries(${test} PRIVATE frit_stand_in)
endforeach()
set_tests_properties(${on_stand_in} PROPERTIES LABELS cuda ENVIRONMENT "${stand_in_environment}")
set_tests_properties(cuda_symbols_test cuda_machine_code_test PROPERTIES LABELS cuda
                     ENVIRONMENT FRIT_NVRTC=${CUDA_nvrtc_LIBRARY})

# The tests of semantics and gradients follow FRIT_DEVICE, and so run a second time here.
set(on_device cuda_schedule_test cuda_random_test cuda_altered_test)
add_custom_target(gpu_tests)
add_dependencies(gpu_tests ${on_device})
foreach(test create view write function prepared model growth elementwise numbers reduce indexing linalg solve nn
             sparse sparse_derivatives distributions autograd history derivative_table nesting optim recurrence loop onnx)
  add_test(NAME cuda_${test}_test COMMAND ${test}_test)
  list(APPEND on_device cuda_${test}_test)
  add_dependencies(gpu_tests ${test}_test)
endforeach()
if(FRIT_TEST_GPU)
  set(stand_in_environment "")
else()
  add_dependencies(gpu_tests frit_stand_in)
endif()
set_tests_properties(${on_device} PROPERTIES LABELS "cuda;gpu"
                     ENVIRONMENT "FRIT_DEVICE=cuda;${stand_in_environment}")
