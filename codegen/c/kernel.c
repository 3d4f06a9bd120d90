// Printing a kernel's statements as a C function. Names follow from the order of printing and never
// from the ids in the IR, so that kernels which do the same have the same text.
#include "base/integer.h"
#include "codegen/c/emitter.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

const char *c_hole(emitter *m, int64_t value) {
    return arena_printf(m->arena, MARK_HOLE "%" PRId64 ";", value);
}

void c_line(emitter *m, const char *format, ...) {
    text line = {.arena = m->arena}, *out = &m->source->text;
    va_list arguments;
    va_start(arguments, format);
    text_vprintf(&line, format, arguments);
    va_end(arguments);
    for (int i = 0; i < m->indent; i++)
        text_put(out, "    ");
    const char *at = text_string(&line);
    for (char *mark; (mark = strchr(at, *MARK_HOLE)); at = mark + 1) {
        text_append(out, at, (size_t)(mark - at));
        source_hole(m->source, strtoll(mark + 1, &mark, 10));
    }
    text_printf(out, "%s\n", at);
    m->source->longest_block = (int)max64(m->source->longest_block, ++m->block_lines);
}

static uint64_t key_of(const expr *e) {
    return e->kind == X_LOCAL ? 2 * (uint64_t)e->value.i + 1 : 2 * (uint64_t)e->id;
}

const operand *c_bound(const emitter *m, const expr *e) {
    const map_value *found = map_find(&m->names, key_of(e));
    return found ? found->constant : NULL;
}

static void bind(emitter *m, const expr *e, operand name) {
    map_value *entry = map_slot(m->arena, &m->names, key_of(e));
    vec_push(m->arena, &m->bindings, (binding){key_of(e), entry->constant});
    entry->constant = arena_copy(m->arena, &name, 1, sizeof name);
}

static operand declare(emitter *m, const char *prefix, operand a) {
    operand name = c_term(m, a, "%s%d", prefix, m->temporaries++);
    c_line(m, "%s %s = %s;", c_type(m, a), name.text, a.text);
    return c_as_name(name);
}

operand c_named(emitter *m, operand a) { return a.is_name ? a : declare(m, "v", a); }

static operand as_local(emitter *m, const stmt *s) {
    operand value = c_value(m, s->value);
    if (!s->target->varying)
        return value;
    return value.dtype == FRIT_BOOL ? c_mask(m, value, m->usual_mask) : c_vector(m, value);
}

static void print_statement(emitter *m, const stmt *s);

static void print_body(emitter *m, const stmt *s) {
    int outer = m->bindings.count;
    m->indent++;
    for (int i = 0; i < s->body.count; i++)
        print_statement(m, s->body.at[i]);
    m->indent--;
    for (; m->bindings.count > outer; m->bindings.count--) {
        binding undone = vec_last(&m->bindings);
        map_find(&m->names, undone.key)->constant = undone.hidden;
    }
}

static const char *loop_limit(emitter *m, const expr *e) {
    if (e->kind == X_CONST)
        return c_hole(m, e->value.i);
    return c_wrapped(m, c_value(m, e));
}

static const char *matrix_of(emitter *m, const place *p, int64_t stride) {
    access at = c_access(m, p->array, p->index, NULL);
    return arena_printf(m->arena, "%s, %s", c_address(m, &at), c_hole(m, stride));
}

// The block's body runs if the system refuses the tiles.
static void print_tile_product(emitter *m, const stmt *s) {
    const char *rows = loop_limit(m, s->rows), *columns = loop_limit(m, s->columns);
    const char *depth = loop_limit(m, s->depth), *to = matrix_of(m, &s->to, s->to.row_stride);
    const char *from = matrix_of(m, &s->from, s->from.row_stride);
    c_line(m, "if (!multiply_byte_tiles(%s, %s, %s, %s,", rows, columns, depth, to);
    c_brace_line(m, "        %s, %s)) {", from, matrix_of(m, &s->panel, s->panel.column_stride));
}

static void print_opening(emitter *m, const stmt *s) {
    if (s->kind == S_FOR) {
        const char *i = c_value(m, s->target).text;
        const char *step = s->step_is_size ? arena_printf(m->arena, " += %s", c_hole(m, s->step))
                           : s->step == 1  ? "++"
                                           : arena_printf(m->arena, " += %" PRId64, s->step);
        const char *begin = loop_limit(m, s->begin), *end = loop_limit(m, s->end);
        c_brace_line(m, "for (i64 %s = %s; %s < %s; %s%s) {", i, begin, i, end, i, step);
    } else if (s->kind == S_IF) {
        c_brace_line(m, "if (%s) {", c_value(m, s->guard).text);
    } else if (s->to.array && m->target->has_byte_tiles) {
        print_tile_product(m, s);
    } else {
        c_brace_line(m, "{");
    }
}

static const char *address_of(emitter *m, const place *p) {
    access at = c_access(m, p->array, p->index, NULL);
    return c_address(m, &at);
}

static void print_sort(emitter *m, const stmt *s) {
    const char *keys = address_of(m, &s->from), *order = address_of(m, &s->to);
    const char *element = c_element_type(s->from.array->dtype), *count = loop_limit(m, s->rows);
    if (!s->columns || s->columns == s->rows)
        c_line(m, "sort_%s(%s, %s, %s);", element, keys, order, count);
    else
        c_line(m, "sort_first_%s(%s, %s, %s, %s);", element, keys, order, count,
               loop_limit(m, s->columns));
}

static void print_statement(emitter *m, const stmt *s) {
    if (s->comment)
        c_line(m, "// %s", s->comment);
    switch (s->kind) {
    case S_BLOCK:
    case S_FOR:
    case S_IF:
        print_opening(m, s);
        print_body(m, s);
        c_brace_line(m, "}");
        break;
    case S_LET: bind(m, s->value, declare(m, "v", c_compute(m, s->value))); break;
    case S_DECLARE: bind(m, s->target, declare(m, "acc", as_local(m, s))); break;
    case S_ASSIGN: c_line(m, "%s = %s;", c_value(m, s->target).text, as_local(m, s).text); break;
    case S_STORE: c_store(m, s); break;
    case S_PREFETCH: c_line(m, "__builtin_prefetch(%s);", address_of(m, &s->to)); break;
    case S_TRANSPOSE: c_transpose(m, s); break;
    case S_PRODUCT: c_product(m, s); break;
    case S_INDIRECT: c_indirect(m, s); break;
    case S_SORT: print_sort(m, s); break;
    case S_GPU: arena_fail(m->arena, FRIT_ERROR_INTERNAL, "a GPU statement in a C kernel");
    }
}

static frit_dtype widest_vector(const stmt *s) {
    frit_dtype widest = s->value && s->value->varying ? s->value->dtype : FRIT_I8;
    for (int i = 0; i < s->body.count; i++) {
        frit_dtype inner = widest_vector(s->body.at[i]);
        widest = dtype_size(inner) > dtype_size(widest) ? inner : widest;
    }
    return widest;
}

static void name_arrays(emitter *m) {
    const kernel *k = m->kernel;
    for (int i = 0; i < k->arguments.count + k->scratch.count; i++) {
        int extra = i - k->arguments.count;
        const array *a = extra < 0 ? k->arguments.at[i].array : k->scratch.at[extra];
        const char *prefix = extra >= 0 ? "tmp" : k->arguments.at[i].written ? "out" : "in";
        array_name *name = NEW(m->arena, array_name);
        name->text = arena_printf(m->arena, "%s%d", prefix, extra < 0 ? i : extra);
        map_slot(m->arena, &m->arrays, (uint64_t)a->id)->pointer = name;
    }
}

// The name of `a` if the body used it, or NULL.
static const char *used_name(const emitter *m, const array *a) {
    const array_name *name = map_find(&m->arrays, (uint64_t)a->id)->pointer;
    return name->used ? name->text : NULL;
}

static void declare_arrays(emitter *m) {
    const kernel *k = m->kernel;
    for (int i = 0; i < k->arguments.count; i++) {
        kernel_argument argument = k->arguments.at[i];
        const char *element = c_element_type(argument.array->dtype);
        const char *name = used_name(m, argument.array);
        if (name && argument.array->space == SPACE_VALUE)
            c_line(m, "const %s %s = *(const %s *)arguments[%d];", element, name, element, i);
        else if (name)
            c_line(m, "%s%s *%s = arguments[%d];", argument.written ? "" : "const ", element, name,
                   i);
    }
    for (int i = 0; i < k->scratch.count; i++) {
        const array *a = k->scratch.at[i];
        const char *element = c_element_type(a->dtype), *name = used_name(m, a);
        if (name)
            c_line(m, "%s *%s = (%s *)((char *)scratch + %s);", element, name, element,
                   c_hole(m, a->offset));
    }
}

// The body comes first, because it tells which arrays to declare.
kernel_source *c_kernel_source(arena *a, const kernel *k, const target *t) {
    kernel_source body = {.text.arena = a}, *whole = arena_copy(a, &body, 1, sizeof body);
    emitter m = {.arena = a, .kernel = k, .target = t, .source = &body, .lanes = k->lanes};
    m.usual_mask = c_mask_for(widest_vector(k->body));
    name_arrays(&m);
    stmt *only = k->body;
    print_body(&m, only->kind == S_BLOCK ? only : &(stmt){.body = {&only, 1, 1}});
    if (m.streams)
        c_line(&m, "    stream_fence();");

    whole->routines = body.routines;
    whole->longest_block = body.longest_block;
    m.source = whole;
    m.block_lines = 0;
    if (k->summary)
        c_line(&m, "// %s", k->summary);
    text_put(&whole->text, "KERNEL(" MARK_NAME ") {\n" MARK_SIZES);
    m.indent = 1;
    declare_arrays(&m);
    text_printf(&whole->text, "%s}\n\n", text_string(&body.text));
    vec_each (h, &body.holes)
        vec_push(a, &whole->holes, *h);
    return whole;
}

kernel_source *c_source_copy(arena *a, const kernel_source *source) {
    kernel_source *copy = NEW(a, kernel_source);
    *copy = (kernel_source){.text.arena = a, .longest_block = source->longest_block};
    text_append(&copy->text, source->text.data, source->text.length);
    copy->holes.at = arena_copy(a, source->holes.at, source->holes.count, sizeof *copy->holes.at);
    copy->holes.count = copy->holes.capacity = source->holes.count;
    vec_each (original, &source->routines) {
        routine *r = arena_copy(a, *original, 1, (*original)->size);
        r->name = arena_printf(a, "%s", r->name);
        vec_push(a, &copy->routines, r);
    }
    return copy;
}
