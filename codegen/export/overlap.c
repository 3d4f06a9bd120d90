// Kernels take their arrays to be apart, and would give wrong results if they were not. So an entry
// point first lists where each argument lies, the written ones before the others, and compares.
#include "codegen/export/bundle.h"

#include <string.h>

static const char *bytes_of(const bundle *b, const entry_argument *argument, bool batch) {
    if (argument->port)
        return arena_printf(b->arena, "%s%s", batch ? "(uint64_t)count * " : "",
                            bundle_argument_bytes(b, argument->port));
    if (strcmp(argument->name, "random") == 0)
        return "2 * sizeof *random";
    return arena_printf(b->arena, "%s_%s_BYTES", b->macro,
                        strcmp(argument->name, "state") == 0 ? "STATE" : "WEIGHTS");
}

static int print_extents(text *out, const bundle *b, bool batch, bool written) {
    entry_arguments list = bundle_arguments(b);
    int count = 0;
    vec_each (argument, &list) {
        if ((strncmp(argument->element, "const ", 6) != 0) != written)
            continue;
        text_printf(out, "        {%s, %s},\n", argument->name, bytes_of(b, argument, batch));
        count++;
    }
    return count;
}

void bundle_print_overlap_check(text *out, const bundle *b, bool batch) {
    const char *space = b->edition.target.isa == ISA_CUDA ? "frit_exported::" : "";
    text_printf(out,
                "    const struct %sargument_extent frit_extents[] = {\n"
                "        {workspace, %s_%sWORKSPACE_BYTES},\n",
                space, b->macro, batch ? "BATCH_" : "");
    int written = 1 + print_extents(out, b, batch, true);
    int count = written + print_extents(out, b, batch, false);
    text_printf(out,
                "    };\n    if (%sextents_overlap(frit_extents, %d, %d))\n"
                "        return %s_OVERLAP;\n",
                space, written, count, b->macro);
}
