target_link_options(disk_cache_test PRIVATE LINKER:--wrap=write)
