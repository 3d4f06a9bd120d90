// CasADi differentiates an external function NAME by looking for others in the same library:
//
//     jac_NAME(arguments, results)           a block of the Jacobian for each result and argument
//     adj1_NAME(arguments, results, seeds)   the gradient by each argument
//     jac_adj1_NAME(...)                     the blocks of that one's Jacobian, so the Hessian
//
// This file works out their tables, which prelude/export_casadi.h runs. The results that a
// derivative is handed are never read, so they have empty patterns and CasADi need not compute
// them.
#include "codegen/export/casadi.h"

#include "base/integer.h"
#include "codegen/source/prelude.h"

#include <inttypes.h>
#include <string.h>

enum { NO_ROUTINE = -1, TABLE_WIDTH = 92 };

typedef struct casadi_port {
    const char *name;
    int64_t rows, columns;
    const char *pattern, *places;
    int64_t count, start;
    int routine;
} casadi_port;

typedef VEC(casadi_port) port_vec;

typedef struct casadi_function {
    const char *symbol;
    port_vec in, out;
} casadi_function;

typedef struct printer {
    arena *arena;
    const casadi_export *x;
    text tables;
    int table_count;
} printer;

// The name of a new array of `count` numbers, of which those at the end that are 0 go unwritten.
static const char *table(printer *p, const char *element, const int64_t *numbers, int64_t count) {
    const char *name = arena_printf(p->arena, "frit_casadi_table%d", p->table_count++);
    text_printf(&p->tables, "static const %s %s[%" PRId64 "] = {", element, name, count);
    while (count > 1 && numbers[count - 1] == 0)
        count--;
    size_t line = p->tables.length - (count > 3 ? TABLE_WIDTH : 0);
    for (int64_t i = 0; i < count; i++) {
        if (p->tables.length - line >= TABLE_WIDTH) {
            line = p->tables.length;
            text_put(&p->tables, "\n    ");
        }
        text_printf(&p->tables, "%" PRId64 "%s", numbers[i], i + 1 < count ? "," : "};\n");
    }
    return name;
}

static int64_t size_of(const casadi_matrix *m) { return m->rows * m->columns; }

static casadi_port empty_port(printer *p, const char *name, int64_t rows, int64_t columns) {
    int64_t *pattern = NEW_ARRAY(p->arena, int64_t, 3 + columns);
    pattern[0] = rows;
    pattern[1] = columns;
    return (casadi_port){name, rows, columns, table(p, "long long", pattern, 3 + columns),
                         .routine = NO_ROUTINE};
}

static casadi_port dense_port(printer *p, const char *prefix, const casadi_matrix *m,
                              int64_t offset, int routine) {
    casadi_port port = {arena_printf(p->arena, "%s%s", prefix, m->name),
                        m->rows,
                        m->columns,
                        .count = size_of(m),
                        .start = offset + m->start,
                        .routine = routine};
    if (!port.count)
        return empty_port(p, port.name, m->rows, m->columns);
    port.pattern = table(p, "long long", (int64_t[]){m->rows, m->columns, 1}, 3);
    return port;
}

typedef struct entry {
    int64_t row, column, place;
} entry;

// The entries of a routine's matrix in the rows of `of` and the columns of `by`, or the transpose
// of that, in compressed columns.
static casadi_port block_port(printer *p, const char *name, int routine, const casadi_matrix *of,
                              const casadi_matrix *by, bool transposed) {
    const csr_pattern *m = routine == CASADI_JACOBIAN ? &p->x->jacobian : &p->x->hessian;
    VEC(entry) entries = {0};
    for (int64_t row = 0; row < size_of(of); row++)
        for (int64_t k = m->starts[of->start + row]; k < m->starts[of->start + row + 1]; k++) {
            int64_t column = m->column[k] - by->start;
            if (column >= 0 && column < size_of(by))
                vec_push(p->arena, &entries,
                         (entry){transposed ? column : row, transposed ? row : column, k});
        }
    casadi_port port = {name, size_of(transposed ? by : of), size_of(transposed ? of : by),
                        .count = entries.count, .routine = routine};
    int64_t length = 3 + port.columns + port.count;
    int64_t *pattern = NEW_ARRAY(p->arena, int64_t, length), *starts = pattern + 2;
    int64_t *filled = NEW_ARRAY(p->arena, int64_t, port.columns);
    int64_t *places = NEW_ARRAY(p->arena, int64_t, port.count);
    pattern[0] = port.rows;
    pattern[1] = port.columns;
    vec_each (e, &entries)
        starts[e->column + 1]++;
    for (int64_t column = 0; column < port.columns; column++)
        starts[column + 1] += starts[column];
    port.start = port.count ? entries.at[0].place : 0;
    bool in_order = true;
    vec_each (e, &entries) {
        int64_t at = starts[e->column] + filled[e->column]++;
        starts[port.columns + 1 + at] = e->row;
        places[at] = e->place;
        in_order &= e->place == port.start + at;
    }
    port.pattern = table(p, "long long", pattern, length);
    port.places = in_order ? NULL : table(p, "int", places, port.count);
    return port;
}

// A derivative of `f`, so far with only the arguments that all derivatives have.
static casadi_function derivative_of(printer *p, const char *prefix, const casadi_function *f) {
    casadi_function d = {arena_printf(p->arena, "%s%s", prefix, f->symbol)};
    vec_each (port, &f->in)
        vec_push(p->arena, &d.in, *port);
    vec_each (port, &f->out)
        vec_push(
            p->arena, &d.in,
            empty_port(p, arena_printf(p->arena, "out_%s", port->name), port->rows, port->columns));
    return d;
}

static const char *block_name(printer *p, const casadi_function *f, int out, int in) {
    return arena_printf(p->arena, "jac_%s_%s", f->out.at[out].name, f->in.at[in].name);
}

static casadi_function value_function(printer *p) {
    const casadi_export *x = p->x;
    casadi_function f = {x->name};
    for (int i = 0; i < x->input_count; i++)
        vec_push(p->arena, &f.in, dense_port(p, "", &x->inputs[i], 0, NO_ROUTINE));
    for (int o = 0; o < x->output_count; o++)
        vec_push(p->arena, &f.out, dense_port(p, "", &x->outputs[o], 0, CASADI_VALUE));
    return f;
}

static casadi_function jacobian_function(printer *p, const casadi_function *value) {
    const casadi_export *x = p->x;
    casadi_function f = derivative_of(p, "jac_", value);
    for (int o = 0; o < x->output_count; o++)
        for (int i = 0; i < x->input_count; i++)
            vec_push(p->arena, &f.out,
                     block_port(p, block_name(p, value, o, i), CASADI_JACOBIAN, &x->outputs[o],
                                &x->inputs[i], false));
    return f;
}

static casadi_function gradient_function(printer *p, const casadi_function *value) {
    const casadi_export *x = p->x;
    casadi_function f = derivative_of(p, "adj1_", value);
    for (int o = 0; o < x->output_count; o++)
        vec_push(p->arena, &f.in, dense_port(p, "adj_", &x->outputs[o], x->point_size, NO_ROUTINE));
    for (int i = 0; i < x->input_count; i++)
        vec_push(p->arena, &f.out, dense_port(p, "adj_", &x->inputs[i], 0, CASADI_GRADIENT));
    return f;
}

// The Hessian is symmetric, so its rows serve as columns. By the seeds, the gradient's derivative
// is the transposed Jacobian.
static casadi_function hessian_function(printer *p, const casadi_function *gradient) {
    const casadi_export *x = p->x;
    casadi_function f = derivative_of(p, "jac_", gradient);
    for (int g = 0; g < x->input_count; g++) {
        const casadi_matrix *of = &x->inputs[g];
        for (int i = 0; i < gradient->in.count; i++) {
            const char *name = block_name(p, gradient, g, i);
            int result = i - x->input_count, seed = result - x->output_count;
            vec_push(p->arena, &f.out,
                     result < 0 ? block_port(p, name, CASADI_HESSIAN, &x->inputs[i], of, true)
                     : seed < 0
                         ? empty_port(p, name, size_of(of), size_of(&x->outputs[result]))
                         : block_port(p, name, CASADI_JACOBIAN, &x->outputs[seed], of, true));
        }
    }
    return f;
}

static void print_ports(text *out, const casadi_export *x, const port_vec *ports) {
    text_put(out, "    (const struct frit_casadi_port[]){\n");
    vec_each (port, ports)
        text_printf(out, "        {\"%s\", %s, %" PRId64 ", %" PRId64 ", %s, %s},\n", port->name,
                    port->pattern, port->count, port->start,
                    port->routine == NO_ROUTINE ? "0" : x->routines[port->routine]->name,
                    port->places ? port->places : "0");
    text_put(out, "    },\n");
}

static void print_function(text *out, const casadi_export *x, const casadi_function *f, int number,
                           const bundle_needs *needs) {
    int64_t values = 0, workspace = 0, values_at = x->point_size + x->seed_size;
    vec_each (port, &f->out) {
        if (port->routine == NO_ROUTINE)
            continue;
        values = max64(values, type_count(x->routines[port->routine]->results[0].type));
        workspace = max64(workspace, ceil_div(needs[port->routine].workspace, sizeof(double)));
    }
    text_printf(out, "\nstatic const struct frit_casadi_function frit_casadi_function%d = {\n",
                number);
    print_ports(out, x, &f->in);
    print_ports(out, x, &f->out);
    text_printf(out, "    %d, %d, %" PRId64 ", %" PRId64 ", %" PRId64 ", %" PRId64 "};\n",
                f->in.count, f->out.count, x->point_size, values_at, values_at + values,
                values_at + values + workspace);
    text_printf(out, "FRIT_CASADI_FUNCTION(%s, frit_casadi_function%d)\n", f->symbol, number);
}

static void declare_function(text *out, const casadi_function *f) {
    const char *s = f->symbol;
    text_put(out, "\n");
    for (int side = 0; side < 2; side++) {
        const port_vec *ports = side ? &f->out : &f->in;
        for (int i = 0; i < ports->count; i++)
            text_printf(out, "// %s[%d]: %s, %" PRId64 " by %" PRId64 " with %" PRId64 " entries\n",
                        side ? "res" : "arg", i, ports->at[i].name, ports->at[i].rows,
                        ports->at[i].columns, ports->at[i].count);
    }
    text_printf(out,
                "int %s(const double **arg, double **res, long long *iw, double *w, int mem);\n"
                "int %s_work(long long *arg, long long *res, long long *iw, long long *w);\n",
                s, s);
    for (int side = 0; side < 2; side++) {
        const char *word = side ? "out" : "in";
        text_printf(out,
                    "long long %s_n_%s(void);\nconst char *%s_name_%s(long long i);\n"
                    "const long long *%s_sparsity_%s(long long i);\n",
                    s, word, s, word, s, word);
    }
}

// The routines read the same weights, and mostly in the same form.
static void share_constants(arena *a, bundle *const *routines) {
    VEC(const port *) printed = {0};
    for (int r = 0; r < CASADI_ROUTINES; r++)
        for (port *s = routines[r]->params; s < routines[r]->params + routines[r]->param_count;
             s++) {
            if (s->kind != PORT_CONSTANT)
                continue;
            int64_t bytes = type_bytes(s->type);
            int at = 0;
            while (at < printed.count &&
                   (type_bytes(printed.at[at]->type) != bytes ||
                    memcmp(printed.at[at]->data, s->data, (size_t)bytes) != 0))
                at++;
            s->name = arena_printf(a, "constant%d", at);
            s->is_repeat = at < printed.count;
            if (!s->is_repeat)
                vec_push(a, &printed, s);
        }
}

void casadi_print(text *header, text *source, const casadi_export *x) {
    arena *a = source->arena;
    printer p = {a, x, {.arena = a}};
    casadi_function functions[4] = {value_function(&p)};
    functions[1] = jacobian_function(&p, &functions[0]);
    functions[2] = gradient_function(&p, &functions[0]);
    functions[3] = hessian_function(&p, &functions[2]);

    const char *purpose =
        arena_printf(a, "CasADi and the target \"%s\"", x->routines[0]->target_name);
    bundle_open_header(header, x->name, purpose);
    text_put(header, "// CasADi's external functions. Matrices lie column by column, and a call "
                     "returns 0 if it succeeds.\n");
    for (int i = 0; i < COUNT_OF(functions); i++)
        declare_function(header, &functions[i]);
    bundle_close_header(header);

    share_constants(a, x->routines);
    bundle_needs needs[CASADI_ROUTINES];
    bundle_print_notice(source, x->name, purpose);
    text_printf(source, "#include \"%s.h\"\n\n", x->name);
    bundle_print_together(source, (const bundle *const *)x->routines, CASADI_ROUTINES, needs);
    text_put(source, "\nstatic int (*const frit_casadi_routines[])(const double *, const double *, "
                     "double *, void *) = {");
    for (int r = 0; r < CASADI_ROUTINES; r++)
        text_printf(source, "\n    %s,", x->routines[r]->name);
    text_printf(source, "\n};\n\n%s\n%s", prelude_file("export_casadi.h"), text_string(&p.tables));
    for (int i = 0; i < COUNT_OF(functions); i++)
        print_function(source, x, &functions[i], i, needs);
}
