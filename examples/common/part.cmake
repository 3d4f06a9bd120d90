find_package(ZLIB REQUIRED)
add_library(fashion_mnist STATIC ${CMAKE_CURRENT_LIST_DIR}/fashion_mnist.c)
target_include_directories(fashion_mnist PUBLIC ${CMAKE_CURRENT_LIST_DIR} PRIVATE include)
target_link_libraries(fashion_mnist PRIVATE ZLIB::ZLIB)
