// Explaining: the job that a realize would run is planned, but not compiled, and the plan is told
// step by step.
#include "tensor/compiled/function.h"
#include "tensor/frame/operation.h"
#include "tensor/io/print.h"
#include "tensor/realize/realize.h"

typedef struct explanation {
    text out;
    frit_explain_format format;
    const graph *graph;
    const int *replaces;
    device device;
    size_policy sizes;
    int64_t copied_bytes;
    int copies;
} explanation;

static const char *plural(int64_t count) { return count == 1 ? "" : "s"; }

static void tell_step(explanation *e, const plan *p, const step *s, int number) {
    text *out = &e->out;
    if (!s->kernel) {
        text_printf(out, "\ncopy of %lld bytes\n", (long long)s->bytes);
        return;
    }
    text_printf(out, "\nkernel %d: %s\n  moves %lld bytes, does %lld operations%s\n  fuses\n",
                number, s->kernel->name, (long long)s->bytes, (long long)s->flops,
                s->destructive ? ", writes in place" : "");
    vec_each (r, &s->nodes) {
        text_put(out, "    ");
        node_print(out, p->graph, *r);
        text_put(out, "\n");
    }
    text_printf(out, "  ends here because %s\n", s->boundary);
    if (e->format == FRIT_EXPLAIN_SOURCE)
        text_printf(out, "\n%s", program_source(out->arena, s->kernel, e->device));
}

static void tell_plan(explanation *e, const plan *p) {
    int kernels = 0;
    vec_each (s, &p->steps)
        kernels += s->kernel != NULL;
    text_printf(&e->out, "%d kernel%s on %s, with %lld bytes of workspace\n", kernels,
                plural(kernels), device_label(e->device).text, (long long)p->workspace_bytes);
    if (e->copies)
        text_printf(&e->out,
                    "%lld bytes were copied from shared storage, in %d read%s: frit_seal or a "
                    "compiled function would avoid that\n",
                    (long long)e->copied_bytes, e->copies, plural(e->copies));
    int number = 0;
    vec_each (s, &p->steps)
        tell_step(e, p, s, number += s->kernel != NULL);
}

static void put_label(text *out, const char *label) {
    text_put(out, "label=\"");
    for (; *label; label++) {
        if (*label == '"' || *label == '\\')
            text_put(out, "\\");
        text_append(out, label, 1);
    }
    text_put(out, "\"");
}

static void draw_node(text *out, const graph *g, ref r, int box, const char *style) {
    const node *n = node_at(g, r);
    text_printf(out, "    n%d_%d [", box, r);
    put_label(out, arena_printf(out->arena, "%s %s", ops[n->op].name, type_name(&n->type).text));
    text_printf(out, "%s];\n", style);
}

// A node that several kernels compute is drawn in each. Box 0 is outside them all.
static void draw_plan(text *out, const plan *p) {
    const graph *g = p->graph;
    int *latest_box = NEW_ARRAY(out->arena, int, g->nodes.count);
    bool *outside = NEW_ARRAY(out->arena, bool, g->nodes.count);
    text edges = {.arena = out->arena};
    text_put(out, "digraph plan {\n  node [shape=box, style=rounded];\n");
    for (int box = 1; box <= p->steps.count; box++) {
        const step *s = &p->steps.at[box - 1];
        text_printf(out, "  subgraph cluster_%d {\n    ", box);
        put_label(out, s->kernel ? s->kernel->name : "copy");
        text_put(out, ";\n");
        vec_each (r, &s->nodes)
            latest_box[*r] = box;
        vec_each (r, &s->nodes) {
            draw_node(out, g, *r, box, "");
            for (int i = 0; i < node_at(g, *r)->arity; i++) {
                ref from = node_at(g, *r)->in[i];
                outside[from] |= !latest_box[from];
                text_printf(&edges, "  n%d_%d -> n%d_%d;\n", latest_box[from], from, box, *r);
            }
        }
        text_put(out, "  }\n");
    }
    for (ref r = 0; r < g->nodes.count; r++)
        if (outside[r])
            draw_node(out, g, r, 0, ", shape=ellipse");
    text_printf(out, "%s}\n", text_string(&edges));
}

static void write_explanation(arena *a, void *context) {
    explanation *e = context;
    const plan *p = program_plan(a, e->graph, e->device, e->replaces, e->sizes);
    if (e->format == FRIT_EXPLAIN_DOT)
        draw_plan(&e->out, p);
    else
        tell_plan(e, p);
}

static explanation explanation_new(frit_explain_format format, char **string) {
    REQUIRE(string, "the result is NULL");
    *string = NULL;
    REQUIRE((unsigned)format <= FRIT_EXPLAIN_DOT, "%d is not a format", (int)format);
    return (explanation){.out = {.arena = operation_arena()}, .format = format};
}

frit_status frit_explain(frit_tensor handle, frit_explain_format format, char **string) {
    STATUS_OPERATION();
    explanation e = explanation_new(format, string);
    const tensor *t = tensor_of(handle);
    const job *j = job_for(t);
    for (int i = 0; i < j->parameter_count; i++) {
        const value *v = j->parameters[i].value;
        e.copies += v->copied;
        e.copied_bytes += v->copied ? type_bytes(&v->type) : 0;
    }
    e.graph = job_graph(j);
    e.replaces = j->replaces;
    e.device = j->device;
    e.sizes = SIZES_ADAPT;
    unlocked(write_explanation, &e);
    *string = text_for_user(&e.out);
    return FRIT_OK;
}

frit_status frit_function_explain(const frit_function *f, frit_explain_format format,
                                  char **string) {
    STATUS_OPERATION();
    explanation e = explanation_new(format, string);
    REQUIRE(f, "the function is NULL");
    e.graph = f->graph;
    e.replaces = f->replaces;
    e.device = f->device;
    e.sizes = SIZES_FIXED;
    unlocked(write_explanation, &e);
    *string = text_for_user(&e.out);
    return FRIT_OK;
}
