# Every tests/**/NAME_test.c is a Criterion program and a CTest test called NAME_test.

file(GLOB support_sources CONFIGURE_DEPENDS tests/support/*.c)
list(FILTER support_sources EXCLUDE REGEX "(_test|/policy|/poison)\\.c$")
if(support_sources)
  add_library(frit_test_support STATIC ${support_sources})
  target_link_libraries(frit_test_support PUBLIC frit_objects PkgConfig::criterion)
else()
  add_library(frit_test_support INTERFACE)
  target_link_libraries(frit_test_support INTERFACE frit_objects PkgConfig::criterion)
endif()

# Nothing refers to this file, so it would not be taken from an archive.
target_sources(frit_test_support INTERFACE ${PROJECT_SOURCE_DIR}/tests/support/policy.c)

add_library(frit_poison INTERFACE)
target_sources(frit_poison INTERFACE ${PROJECT_SOURCE_DIR}/tests/support/poison.c)
target_link_options(frit_poison INTERFACE LINKER:--wrap=cpu_allocate)

file(GLOB_RECURSE test_sources CONFIGURE_DEPENDS tests/*_test.c)
if(NOT CUDAToolkit_FOUND)
  list(FILTER test_sources EXCLUDE REGEX "/tests/cuda/")
endif()
foreach(source IN LISTS test_sources)
  cmake_path(GET source STEM name)
  add_executable(${name} ${source})
  target_link_libraries(${name} PRIVATE frit_test_support)
  add_test(NAME ${name} COMMAND ${name})
endforeach()

frit_include_parts(tests)

# Tests run side by side, so idle threads must sleep instead of spinning. They are there to check
# compiled kernels, so those that want the interpreter say so.
get_directory_property(all_tests TESTS)
set_property(TEST ${all_tests} APPEND PROPERTY ENVIRONMENT
             FRIT_CACHE_DIR=${FRIT_TEST_CACHE} OMP_WAIT_POLICY=passive FRIT_COMPILE=always)
