foreach(symbol malloc calloc realloc aligned_alloc free free_list_take free_list_give)
  target_link_options(allocation_test PRIVATE LINKER:--wrap=${symbol})
endforeach()
