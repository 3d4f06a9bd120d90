// The header of an export, which is also its manual: every argument's shape and dtype, the memory
// that a call needs, and what it returns.
#include "codegen/export/bundle.h"

#include <inttypes.h>
#include <string.h>

enum { LINE_WIDTH = 100, LONGEST_LABEL = 60 };

static const char *const element_types[DTYPE_COUNT] = {
    [FRIT_BOOL] = "bool",    [FRIT_U8] = "uint8_t",    [FRIT_I8] = "int8_t",
    [FRIT_I16] = "int16_t",  [FRIT_I32] = "int32_t",   [FRIT_I64] = "int64_t",
    [FRIT_F16] = "uint16_t", [FRIT_BF16] = "uint16_t", [FRIT_F32] = "float",
    [FRIT_F64] = "double",
};

static bool is_cuda(const bundle *b) { return b->edition.target.isa == ISA_CUDA; }

static void add_ports(const bundle *b, entry_arguments *list, const port *ports, int count) {
    for (const port *s = ports; s < ports + count; s++) {
        if (s->kind != PORT_ARGUMENT)
            continue;
        const char *element = arena_printf(b->arena, "%s%s", s->written ? "" : "const ",
                                           element_types[s->type->dtype]);
        vec_push(b->arena, list, (entry_argument){element, s->name, s});
    }
}

entry_arguments bundle_arguments(const bundle *b) {
    entry_arguments list = {0};
    add_ports(b, &list, b->params, b->param_count);
    if (b->weights.bytes)
        vec_push(b->arena, &list, (entry_argument){"const void", "weights", NULL});
    if (b->state.bytes)
        vec_push(b->arena, &list, (entry_argument){"void", "state", NULL});
    if (b->draws)
        vec_push(b->arena, &list, (entry_argument){"uint64_t", "random", NULL});
    add_ports(b, &list, b->results, b->result_count);
    return list;
}

void bundle_print_prototype(text *out, const bundle *b, const char *opening) {
    entry_arguments list = bundle_arguments(b);
    vec_push(b->arena, &list, (entry_argument){"void", "workspace", NULL});
    if (is_cuda(b))
        vec_push(b->arena, &list, (entry_argument){"struct CUstream_st", "stream", NULL});
    VEC(const char *) parameters = {0};
    for (const port *s = b->params; s < b->params + b->param_count; s++)
        if (s->kind == PORT_SIZE)
            vec_push(b->arena, &parameters, arena_printf(b->arena, "int64_t %s", s->name));
    vec_each (argument, &list)
        vec_push(b->arena, &parameters,
                 arena_printf(b->arena, "%s *%s", argument->element, argument->name));
    size_t line = out->length, indent = strcspn(opening, "(") + 1;
    text_put(out, opening);
    for (int i = 0; i < parameters.count; i++) {
        const char *parameter = parameters.at[i];
        if (i > 0 && out->length - line + strlen(parameter) + 4 > LINE_WIDTH) {
            line = out->length + 2;
            text_printf(out, ",\n%*s", (int)indent, "");
        } else if (i > 0) {
            text_put(out, ", ");
        }
        text_put(out, parameter);
    }
    text_put(out, ")");
}

// Leaves out whatever could end the comment or join it to the next line.
static void print_label(text *out, const char *label) {
    text_put(out, ", \"");
    for (int i = 0; label[i] && i < LONGEST_LABEL; i++) {
        bool plain = label[i] >= ' ' && label[i] <= '~' && !strchr("\\?\"", label[i]);
        text_append(out, plain ? &label[i] : ".", 1);
    }
    text_put(out, "\"");
}

static void describe_argument(text *out, const bundle *b, const entry_argument *argument) {
    const port *s = argument->port;
    text_printf(out, "//   %-12s ", argument->name);
    if (s) {
        bool is_result = b->result_count && s >= b->results && s < b->results + b->result_count;
        size_spelling spelling = bundle_spelling(b);
        text_printf(out, "%s, %s",
                    port_is_padded(s) ? sized_type_name(b->arena, b->sizes, s->sized, &spelling)
                                      : type_name(s->type).text,
                    is_result    ? "written"
                    : s->written ? "updated"
                                 : "read");
        if (strcmp(s->label, s->name) != 0)
            print_label(out, s->label);
    } else if (strcmp(argument->name, "random") == 0) {
        text_printf(out, "a seed and a counter%s; a call adds %" PRIu64 " to the counter",
                    is_cuda(b) ? ", in host memory" : "", b->draws);
    } else {
        text_printf(out, "the contents of %s.%s, aligned to %s%s", b->name, argument->name,
                    is_cuda(b) ? "16 bytes" : "8 bytes, and to 64 for speed",
                    strcmp(argument->name, "state") ? "" : "; updated");
    }
    text_put(out, "\n");
}

static void describe_sizes(text *out, const bundle *b) {
    const size_table *t = b->sizes;
    size_spelling spelling = bundle_spelling(b);
    for (int i = 0; i < t->dim_count; i++) {
        text_printf(out, "//   %-12s from %" PRId64 " to %" PRId64, spelling.dims[i],
                    t->dims[i].range.low, t->dims[i].range.high);
        if (strcmp(spelling.dims[i], t->dims[i].name) != 0)
            print_label(out, t->dims[i].name);
        text_put(out, "\n");
    }
    for (int i = 0; i < t->condition_count; i++) {
        text_printf(out, "//   %-12s ", i ? "" : "where");
        size_condition_print(out, t, &t->conditions[i], &spelling);
        text_printf(out, ", for %s\n", t->conditions[i].who);
    }
    if (t->atom_count > t->dim_count)
        text_printf(out, "//   %-12s and %s(a, b) is a / b, rounded down\n", "", spelling.quotient);
}

static void print_entry(text *out, const bundle *b) {
    text_printf(
        out, "\n// Arrays are row-major and contiguous%s. One that is written overlaps no other.\n",
        is_cuda(b) ? ", in device memory aligned to 16 bytes" : "");
    if (b->sizes)
        describe_sizes(out, b);
    entry_arguments list = bundle_arguments(b);
    vec_each (argument, &list)
        describe_argument(out, b, argument);
    text_printf(out, "//   %-12s %s_WORKSPACE_BYTES of any contents, for one call at a time\n",
                "workspace", b->macro);
    if (is_cuda(b))
        text_printf(out, "//   %-12s a cudaStream_t, or null for the default one\n", "stream");
    text_put(out, "// Returns 0, or one of the codes above. A failed call has updated nothing.\n");
    bundle_print_prototype(out, b, arena_printf(b->arena, "int %s(", b->name));
    text_put(out, ";\n");
}

static void print_batch_entry(text *out, const bundle *b, bundle_needs needs) {
    text_printf(out,
                "\n// The same for `count` examples, %d at a time: each array has one more axis in "
                "front, of that\n"
                "// length. It needs a workspace of its own size.\n",
                b->block);
    text_printf(out, "#define %s_BATCH_WORKSPACE_BYTES %" PRId64 "\n", b->macro,
                needs.batch_workspace);
    bundle_print_prototype(out, b, arena_printf(b->arena, "int %s_batch(size_t count, ", b->name));
    text_put(out, ";\n");
}

static void print_file(text *out, const bundle *b, const data_file *file, port_kind kind,
                       const char *role_macro) {
    if (!file->bytes)
        return;
    text_printf(out, "\n// %s.%s holds these captured tensors:\n", b->name, file->role);
    for (const port *s = b->params; s < b->params + b->param_count; s++)
        if (s->kind == kind)
            text_printf(out, "//   %s at byte %" PRId64 "%s\n", type_name(s->type).text, s->offset,
                        s->is_prepared ? ", prepared" : "");
    text_printf(out, "#define %s_%s_BYTES %" PRId64 "\n", b->macro, role_macro, file->bytes);
    text_printf(out,
                "// Returns 0 if the file, in host memory, is whole and made for "
                "this function.\n"
                "int %s_check_%s(const void *file, size_t bytes);\n",
                b->name, file->role);
    if (kind == PORT_STATE)
        text_printf(out,
                    "// Renews the checksum, which calls do not: do this before saving the state.\n"
                    "void %s_seal_state(void *file);\n",
                    b->name);
}

void bundle_print_macros(text *out, const bundle *b, bundle_needs needs) {
    const char *m = b->macro;
    text_printf(out, "#define %s_WORKSPACE_BYTES %" PRId64 "\n", m, needs.workspace);
    if (!is_cuda(b))
        text_printf(
            out,
            "// The workspace is sized for this many OpenMP threads, and a call uses no more.\n"
            "#define %s_THREADS %d\n",
            m, needs.threads);
    text_printf(out, "\n#define %s_BAD_INDEX 1 // an index or a probability was out of range\n", m);
    text_printf(out, "#define %s_ZERO_DIVISION 2 // an integer was divided by zero\n", m);
    if (b->weights.bytes || b->state.bytes)
        text_printf(out,
                    "#define %s_BAD_FILE 3 // the data is damaged, misaligned, or another "
                    "function's or version's\n",
                    m);
    if (is_cuda(b))
        text_printf(out, "#define %s_CUDA_ERROR 4 // a call of the CUDA runtime failed\n", m);
    text_printf(out, "#define %s_BAD_MATRIX 5 // a matrix was singular, or not positive definite\n",
                m);
    if (b->sizes)
        text_printf(out,
                    "#define %s_BAD_SIZE 6 // a size is out of bounds, or breaks a condition\n", m);
    text_printf(out,
                "#define %s_OVERLAP 7 // something that is written overlaps another argument\n", m);
    if (!is_cuda(b))
        text_printf(out, "#define %s_BAD_BUILD 8 // clang was given -ffp-contract=fast\n", m);
}

void bundle_print_notice(text *out, const char *name, const char *purpose) {
    text_printf(out,
                "// %s, as frit " FRIT_VERSION " exported it for %s.\n"
                "// You may use, change and share this file freely. frit's licence asks nothing of "
                "you for it.\n",
                name, purpose);
}

const char *bundle_purpose(const bundle *b) {
    return arena_printf(b->arena, "the target \"%s\"", b->target_name);
}

void bundle_open_header(text *out, const char *name, const char *purpose) {
    bundle_print_notice(out, name, purpose);
    text_printf(out, "#ifndef FRIT_EXPORTED_%s_H\n#define FRIT_EXPORTED_%s_H\n\n", name, name);
    text_put(out, "#include <stdbool.h>\n#include <stddef.h>\n#include <stdint.h>\n\n"
                  "#ifdef __cplusplus\nextern \"C\" {\n#endif\n\n");
}

void bundle_close_header(text *out) {
    text_put(out, "\n#ifdef __cplusplus\n}\n#endif\n\n#endif\n");
}

void bundle_print_header(text *out, const bundle *b, bundle_needs needs) {
    bundle_open_header(out, b->name, bundle_purpose(b));
    if (is_cuda(b))
        text_put(out, "struct CUstream_st;\n\n");
    bundle_print_macros(out, b, needs);
    print_entry(out, b);
    if (b->edition.block_plan)
        print_batch_entry(out, b, needs);
    print_file(out, b, &b->weights, PORT_WEIGHTS, "WEIGHTS");
    print_file(out, b, &b->state, PORT_STATE, "STATE");
    bundle_close_header(out);
}
