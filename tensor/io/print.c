// A tensor as text: nested rows in aligned columns, with the middle of long axes left out. Numbers
// are spelled the same whatever the host's locale.
#include "tensor/io/print.h"

#include "base/integer.h"
#include "base/json.h"
#include "tensor/frame/operation.h"
#include "tensor/realize/read.h"
#include "tensor/realize/realize.h"

#include <frit/realize.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

enum { MOST_SHOWN = 1000, EDGE_ITEMS = 3, LINE_WIDTH = 80 };

typedef struct printer {
    text out;
    layout layout;
    int edge; // the items shown at each end of a long axis, or 0 for all
    const value *value;
    VEC(const char *) numbers; // those that are shown, in order
    int next, width, indent;
} printer;

static number_text spell_real(const printer *p, int64_t at) {
    frit_dtype dtype = p->value->type.dtype;
    scalar element;
    stored_export(p->value, &(layout){.type = {.dtype = dtype}, .offset = at}, &element, dtype);
    scalar x = scalar_load(dtype, &element);
    number_text n;
    if (dtype_is_float(dtype))
        n = spell_float(x.f, dtype == FRIT_F64 ? 10 : dtype == FRIT_F32 ? 6 : 4);
    else if (dtype == FRIT_BOOL)
        (void)snprintf(n.text, sizeof n.text, "%s", x.i ? "true" : "false");
    else
        (void)snprintf(n.text, sizeof n.text, "%lld", (long long)x.i);
    return n;
}

static const char *spell(const printer *p, int64_t at) {
    if (!dtype_is_complex(p->layout.type.dtype))
        return arena_printf(p->out.arena, "%s", spell_real(p, at).text);
    number_text re = spell_real(p, 2 * at), im = spell_real(p, 2 * at + 1);
    return arena_printf(p->out.arena, "%s%s%sj", re.text, *im.text == '-' ? "" : "+", im.text);
}

// The item after `i` along `axis` that is shown.
static int64_t next_shown(const printer *p, int axis, int64_t i) {
    int64_t size = p->layout.type.dims[axis];
    return p->edge && size > 2 * p->edge && i + 1 == p->edge ? size - p->edge : i + 1;
}

static void spell_all(printer *p, int axis, int64_t at) {
    if (axis == p->layout.type.rank) {
        const char *n = spell(p, at);
        vec_push(p->out.arena, &p->numbers, n);
        p->width = (int)max64(p->width, (int64_t)strlen(n));
        return;
    }
    for (int64_t i = 0; i < p->layout.type.dims[axis]; i = next_shown(p, axis, i))
        spell_all(p, axis + 1, at + i * p->layout.strides[axis]);
}

static void separate(printer *p, int axis, int64_t shown) {
    int inner_axes = p->layout.type.rank - 1 - axis;
    int64_t per_line = max64((LINE_WIDTH - p->indent - axis) / (p->width + 2), 1);
    if (!inner_axes && shown % per_line)
        text_put(&p->out, ", ");
    else
        text_printf(&p->out, ",\n%s%*s", inner_axes > 1 ? "\n" : "", p->indent + axis + 1, "");
}

static void print_axis(printer *p, int axis) {
    if (axis == p->layout.type.rank) {
        text_printf(&p->out, "%*s", p->width, p->numbers.at[p->next++]);
        return;
    }
    text_put(&p->out, "[");
    int64_t shown = 0;
    for (int64_t i = 0; i < p->layout.type.dims[axis]; i = next_shown(p, axis, i)) {
        if (shown)
            separate(p, axis, shown);
        print_axis(p, axis + 1);
        shown++;
        if (next_shown(p, axis, i) > i + 1) {
            separate(p, axis, shown++);
            text_put(&p->out, "...");
        }
    }
    text_put(&p->out, "]");
}

static void print_elements(text *out, const tensor *t, int indent) {
    int64_t count = type_count(&t->layout.type);
    printer p = {.out = *out, .layout = t->layout, .value = t->storage->value, .indent = indent};
    if (count > MOST_SHOWN)
        p.edge = t->layout.type.rank > 5 ? 1 : EDGE_ITEMS;
    if (count) {
        spell_all(&p, 0, t->layout.offset);
        print_axis(&p, 0);
    } else {
        text_put(&p.out, "[]");
    }
    *out = p.out;
}

static void print_sparse(text *out, const sparse *s) {
    static const char *const coo[] = {"values", "indices"};
    static const char *const csr[] = {"values", "crow_indices", "col_indices"};
    for (int i = 1; i <= s->part_count; i++) {
        int part = i % s->part_count;
        const char *name = s->encoding == FRIT_SPARSE_COO ? coo[part % 2] : csr[part];
        text_printf(out, "%s%s=", i > 1 ? ",\n       " : "", name);
        print_elements(out, &s->parts[part], (int)(strlen("tensor(=") + strlen(name)));
    }
    text_printf(out, ", %s", frit_layout_name(s->encoding));
}

static text describe(frit_tensor handle) {
    text out = {.arena = operation_arena()};
    report_unreported();
    if (!is_given(handle)) {
        text_put(&out, "tensor(undefined)");
        return out;
    }
    const tensor *t = tensor_unpacked(tensor_of(handle));
    realize_tensors(&t, 1);
    text_put(&out, "tensor(");
    if (t->sparse)
        print_sparse(&out, t->sparse);
    else
        print_elements(&out, t, (int)out.length);
    text_printf(&out, ", %s", type_name(&t->layout.type).text);
    if (tensor_is_packed(tensor_of(handle)))
        text_printf(&out, ", %s", tensor_of(handle)->storage->packed->format.name);
    if (tensor_device(t).kind == DEVICE_CUDA)
        text_printf(&out, ", %s", device_label(tensor_device(t)).text);
    text_put(&out, tensor_requires_grad(t) ? ", requires_grad)" : ")");
    return out;
}

char *text_for_user(const text *t) {
    char *copy = malloc(t->length + 1);
    if (!copy)
        require_ok(fail_memory());
    return memcpy(copy, text_string(t), t->length + 1);
}

frit_status frit_to_string(frit_tensor t, char **string) {
    STATUS_OPERATION();
    REQUIRE(string, "the result is NULL");
    *string = NULL;
    text out = describe(t);
    *string = text_for_user(&out);
    return FRIT_OK;
}

typedef struct message {
    const char *string;
    FILE *stream;
} message;

static void write_line(arena *a, void *context) {
    const message *m = context;
    if (fprintf(m->stream, "%s\n", m->string) < 0)
        arena_fail(a, FRIT_ERROR_FILE, "cannot write to the stream: %m");
}

frit_status frit_print(frit_tensor t, FILE *stream) {
    STATUS_OPERATION();
    REQUIRE(stream, "the stream is NULL");
    text out = describe(t);
    unlocked(write_line, &(message){text_string(&out), stream});
    return FRIT_OK;
}
