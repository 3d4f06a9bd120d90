target_link_options(padding_test PRIVATE LINKER:--wrap=pool_allocate)
