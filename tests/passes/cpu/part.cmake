target_link_options(padding_test PRIVATE LINKER:--wrap=cpu_allocate)
