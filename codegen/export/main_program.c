// NAME_main.c: a program around an export, which runs it on .npy files or checks it on stored
// inputs. Most of it is the fixed text of prelude/export_main.h. This file prints what that needs
// to know of the function.
#include "codegen/export/bundle.h"
#include "codegen/source/prelude.h"

#include <inttypes.h>
#include <string.h>

static const char *numpy_dtype(const bundle *b, frit_dtype d) {
    if (d == FRIT_BF16)
        arena_fail(b->arena, FRIT_ERROR_ARGUMENT,
                   "a main program reads and writes .npy files, which cannot hold bf16");
    const char *kind = d == FRIT_BOOL ? "b" : d == FRIT_U8 ? "u" : dtype_is_float(d) ? "f" : "i";
    return arena_printf(b->arena, "%c%s%d", dtype_size(d) > 1 ? '<' : '|', kind, dtype_size(d));
}

static int dim_count(const bundle *b) { return b->sizes ? b->sizes->dim_count : 0; }

static void print_opening(text *out, const bundle *b, const int64_t *stored_sizes, int inputs) {
    const char *name = b->name;
    bundle_print_notice(out, b->name, bundle_purpose(b));
    text_printf(out,
                "// A program around %s(). Build it with\n"
                "//     cc -O2 -fopenmp %s_main.c %s.c -lm\n"
                "// With no arguments it checks the function on stored inputs. --help tells more.\n"
                "#include \"%s.h\"\n\n"
                "#define FRIT_NAME \"%s\"\n"
                "#define FRIT_WORKSPACE_BYTES %s_WORKSPACE_BYTES\n",
                name, name, name, name, name, b->macro);
    if (b->weights.bytes)
        text_printf(out,
                    "#define FRIT_WEIGHTS_BYTES %s_WEIGHTS_BYTES\n"
                    "#define FRIT_CHECK_WEIGHTS %s_check_weights\n",
                    b->macro, name);
    text_printf(out, "enum { FRIT_INPUTS = %d, FRIT_ARRAYS = %d };\n", inputs,
                inputs + b->result_count);
    text_put(out, "static const int64_t frit_stored_sizes[] = {");
    for (int i = 0; i < dim_count(b); i++)
        text_printf(out, "%" PRId64 ", ", stored_sizes[i]);
    text_put(out, "0};\n\n");
}

// Each dynamic size is read from the first axis that has it.
static void print_sizes_of(text *out, const bundle *b, int inputs) {
    text_put(out,
             "static void frit_sizes_of(const frit_array *frit_arrays, int64_t *frit_sizes) {\n"
             "    (void)frit_arrays, (void)frit_sizes;\n");
    for (int d = 0; d < dim_count(b); d++) {
        const size_dim *dim = &b->sizes->dims[d];
        bool found = false;
        for (int i = 0; i < inputs; i++)
            for (int axis = 0; !found && axis < b->params[i].sized->rank; axis++)
                if ((found = b->params[i].sized->dims[axis] == dim->size))
                    text_printf(out, "    frit_sizes[%d] = frit_arrays[%d].shape[%d];\n", d, i,
                                axis);
        text_printf(out,
                    "    frit_require(frit_sizes[%d] >= %" PRId64 " && frit_sizes[%d] <= %" PRId64
                    ", \"%s\", \"it must be from %" PRId64 " to %" PRId64 "\");\n",
                    d, dim->range.low, d, dim->range.high, bundle_spelling(b).dims[d],
                    dim->range.low, dim->range.high);
    }
    text_put(out, "}\n\n");
}

static void print_describe(text *out, const bundle *b, const entry_arguments *arguments) {
    size_spelling spelling = bundle_spelling(b);
    const char **names = NEW_ARRAY(b->arena, const char *, MOST_DIMS);
    for (int d = 0; d < dim_count(b); d++)
        names[d] = arena_printf(b->arena, "frit_sizes[%d]", d);
    spelling.dims = names;
    text_put(out,
             "static void frit_describe(const int64_t *frit_sizes, frit_array *frit_arrays) {\n"
             "    (void)frit_sizes;\n");
    int count = 0;
    vec_each (argument, arguments) {
        const port *s = argument->port;
        if (!s)
            continue;
        text_printf(out, "    frit_arrays[%d] = (frit_array){\"%s\", \"%s\", %d, {", count++,
                    s->name, numpy_dtype(b, s->type->dtype), s->type->rank);
        for (int axis = 0; axis < s->type->rank; axis++) {
            text_put(out, axis ? ", " : "");
            size_print(out, b->sizes, s->sized->dims[axis], &spelling);
        }
        text_printf(out, "%s}, NULL};\n", s->type->rank ? "" : "0");
    }
    text_put(out, "}\n\n");
}

static void print_run(text *out, const bundle *b, const entry_arguments *arguments) {
    text_printf(out,
                "static int frit_run(const int64_t *frit_sizes, const frit_array *frit_arrays, "
                "void *frit_weights,\n"
                "                    uint64_t *frit_random, void *frit_workspace) {\n"
                "    (void)frit_sizes, (void)frit_weights, (void)frit_random;\n"
                "    return %s(\n",
                b->name);
    for (const port *s = b->params; s < b->params + b->param_count; s++)
        if (s->kind == PORT_SIZE)
            text_printf(out, "        frit_sizes[%d],\n", (int)s->offset);
    int count = 0;
    vec_each (argument, arguments)
        if (argument->port)
            text_printf(out, "        frit_arrays[%d].data,\n", count++);
        else
            text_printf(out, "        frit_%s,\n", argument->name);
    text_put(out, "        frit_workspace);\n}\n");
}

void bundle_print_main(text *out, const bundle *b, const int64_t *stored_sizes) {
    entry_arguments arguments = bundle_arguments(b);
    int inputs = 0;
    while (inputs < b->param_count && b->params[inputs].kind == PORT_ARGUMENT)
        inputs++;
    print_opening(out, b, stored_sizes, inputs);
    text_printf(out, "%s\n", prelude_file("export_main.h"));
    bundle_print_size_helpers(out, b);
    print_sizes_of(out, b, inputs);
    print_describe(out, b, &arguments);
    print_run(out, b, &arguments);
}
