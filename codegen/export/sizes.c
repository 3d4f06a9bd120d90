// What an entry point does about dynamic sizes. It checks them first. Its kernels work on arrays as
// large as the bounds allow, so it copies each smaller argument to such a padded array in the
// workspace, and each smaller result back from one.
#include "base/integer.h"
#include "codegen/export/bundle.h"

#include <inttypes.h>

bool port_is_padded(const port *s) { return s->sized && type_dynamic_axes(s->sized); }

size_spelling bundle_spelling(const bundle *b) {
    const char **names = NEW_ARRAY(b->arena, const char *, MOST_DIMS);
    for (const port *s = b->params; s < b->params + b->param_count; s++)
        if (s->kind == PORT_SIZE)
            names[s->offset] = s->name;
    return (size_spelling){names, arena_printf(b->arena, "%s_quotient", b->name)};
}

void bundle_print_size_helpers(text *out, const bundle *b) {
    if (b->sizes && b->sizes->atom_count > b->sizes->dim_count)
        text_printf(out,
                    "// Rounds down.\n"
                    "__attribute__((unused)) static int64_t %s(int64_t a, int64_t b) {\n"
                    "    return b > 0 ? a / b - (a %% b < 0) : 0;\n}\n\n",
                    bundle_spelling(b).quotient);
}

static const char *spelled(const bundle *b, int64_t size) {
    text out = {.arena = b->arena};
    size_print(&out, b->sizes, size, (size_spelling[]){bundle_spelling(b)});
    return text_string(&out);
}

const char *bundle_argument_bytes(const bundle *b, const port *s) {
    if (!port_is_padded(s))
        return arena_printf(b->arena, "%" PRId64, type_bytes(s->type));
    const char *bytes = arena_printf(b->arena, "%d", dtype_size(s->type->dtype));
    for (int axis = 0; axis < s->sized->rank; axis++)
        bytes =
            arena_printf(b->arena, "(uint64_t)(%s) * %s", spelled(b, s->sized->dims[axis]), bytes);
    return bytes;
}

void bundle_print_size_checks(text *out, const bundle *b) {
    const size_table *t = b->sizes;
    for (int i = 0; t && i < t->dim_count + t->condition_count; i++) {
        if (i < t->dim_count) {
            const char *name = spelled(b, t->dims[i].size);
            text_printf(out, "    if (%s < %" PRId64 " || %s > %" PRId64 ")\n", name,
                        t->dims[i].range.low, name, t->dims[i].range.high);
        } else {
            text_put(out, "    if (!(");
            size_condition_print(out, t, &t->conditions[i - t->dim_count],
                                 (size_spelling[]){bundle_spelling(b)});
            text_put(out, "))\n");
        }
        text_printf(out, "        return %s_BAD_SIZE;\n", b->macro);
    }
}

// The rows are as long as they can be: they start at the last dynamic axis.
static void print_rows(text *out, const bundle *b, const port *s, bool pads, step_printer printer) {
    int last = 63 - __builtin_clzll(type_dynamic_axes(s->sized));
    int64_t strides[MAX_RANK];
    type_strides(s->type, strides);
    int size = dtype_size(s->type->dtype), depth = 2;
    const char *padded = arena_printf(b->arena, "padded[%d]", s->padded_index), *row = "0";
    text_printf(out, "    if (%s != (char *)%s)\n", padded, s->name);
    for (int axis = 0; axis < last; axis++) {
        const char *at = arena_printf(b->arena, "padded_at[%d]", axis);
        const char *length = spelled(b, s->sized->dims[axis]);
        text_printf(out, "%*sfor (%s = 0; %s < %s; %s++)\n", 4 * depth++, "", at, at, length, at);
        padded = arena_printf(b->arena, "%s + %s * %" PRId64, padded, at, strides[axis] * size);
        row = axis ? arena_printf(b->arena, "(%s * (%s) + %s)", row, length, at) : at;
    }
    const char *bytes = arena_printf(b->arena, "(%s) * %" PRId64, spelled(b, s->sized->dims[last]),
                                     strides[last] * size);
    const char *dense = last ? arena_printf(b->arena, "(char *)%s + %s * %s", s->name, row, bytes)
                             : arena_printf(b->arena, "(char *)%s", s->name);
    text_printf(out, "%*s%s\n", 4 * depth, "",
                printer.copy(printer.context, pads ? padded : dense, pads ? dense : padded, bytes));
}

static const port *port_at(const bundle *b, int i) {
    return i < b->param_count ? &b->params[i] : &b->results[i - b->param_count];
}

void bundle_print_padding(text *out, const bundle *b, step_printer printer) {
    if (!b->padded_count)
        return;
    text_printf(out, "    __attribute__((unused)) int64_t padded_at[%d];\n    char *padded[%d];\n",
                MAX_RANK, b->padded_count);
    for (int i = 0; i < b->param_count + b->result_count; i++) {
        const port *s = port_at(b, i);
        if (!port_is_padded(s))
            continue;
        text_printf(out, "    padded[%d] = ", s->padded_index);
        uint64_t axes = type_dynamic_axes(s->sized);
        each_bit (axis, axes)
            text_printf(out, "%s%s == %" PRId64, axis > next_bit(axes, 0) ? " && " : "",
                        spelled(b, s->sized->dims[axis]), s->type->dims[axis]);
        text_printf(out, " ? (char *)%s : memory + %" PRId64 ";\n", s->name,
                    bundle_memory_bytes(b, b->edition.plan) - b->padded_bytes + s->offset);
        if (i < b->param_count)
            print_rows(out, b, s, true, printer);
    }
}

void bundle_print_unpadding(text *out, const bundle *b, step_printer printer) {
    for (int i = 0; i < b->param_count + b->result_count; i++)
        if (port_is_padded(port_at(b, i)) && port_at(b, i)->written)
            print_rows(out, b, port_at(b, i), false, printer);
}
