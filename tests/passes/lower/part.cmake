target_link_options(limits_test PRIVATE LINKER:--wrap=cpu_allocate)
