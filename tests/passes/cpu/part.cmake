target_link_options(padding_test PRIVATE LINKER:--wrap=cpu_allocate)
target_link_options(cpu_choice_test PRIVATE LINKER:--wrap=cpu_choose)
