foreach(symbol malloc calloc realloc aligned_alloc free spare_take spare_give)
  target_link_options(allocation_test PRIVATE LINKER:--wrap=${symbol})
endforeach()
