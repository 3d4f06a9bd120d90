target_link_options(disk_cache_test PRIVATE LINKER:--wrap=write)
target_link_options(out_of_memory_test PRIVATE LINKER:--wrap=malloc,--wrap=arena_alloc)
