target_link_options(disk_cache_test PRIVATE LINKER:--wrap=write)
target_link_options(out_of_memory_test PRIVATE LINKER:--wrap=malloc,--wrap=arena_alloc)
target_link_options(quota_test PRIVATE LINKER:--wrap=fopen,--wrap=sched_getaffinity)
target_link_libraries(embedding_test PRIVATE OpenMP::OpenMP_C)
