target_link_options(onnx_test PRIVATE LINKER:--wrap=malloc LINKER:--wrap=calloc)
