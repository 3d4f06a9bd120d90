// Each pass gets its arguments through a struct, since it runs as the work of `unlocked`.
#include "tensor/transform/passes.h"

#include "passes/derive/batch.h"
#include "passes/derive/differentiate.h"
#include "passes/derive/jacobian.h"
#include "tensor/context/context.h"

typedef struct pass_run {
    derive_pass pass;
    const subgraph *f;
    const ref *given;
    int64_t width;
    ref *results;
} pass_run;

static void derive(arena *a, void *context) {
    (void)a;
    pass_run *p = context;
    switch (p->pass) {
    case PASS_FORWARD: p->results = forward_mode(p->f, p->given); break;
    case PASS_REVERSE: p->results = reverse_mode(p->f, p->given); break;
    case PASS_BATCHED_FORWARD: p->results = batched_forward_mode(p->f, p->given, p->width); break;
    case PASS_COLOURED_FORWARD: p->results = coloured_forward_mode(p->f, p->given, p->width); break;
    case PASS_COLOURED_REVERSE: p->results = coloured_reverse_mode(p->f, p->given, p->width); break;
    case PASS_BATCH: p->results = batch_function(p->f, p->given, p->width); break;
    case PASS_FORWARD_JACOBIANS: p->results = forward_jacobians(p->f); break;
    case PASS_REVERSE_JACOBIANS: p->results = reverse_jacobians(p->f); break;
    }
}

ref *run_pass(derive_pass pass, const subgraph *f, const ref *given, int64_t width) {
    pass_run p = {pass, f, given, width, NULL};
    unlocked(derive, &p);
    return p.results;
}

typedef struct folding {
    const subgraph *body;
    callee_derivative derivative;
    const graph *rule;
    ref *results;
} folding;

static void fold(arena *a, void *context) {
    folding *f = context;
    callee *c = callee_new(a, subgraph_extract(f->body), f->derivative, f->rule);
    f->results = call_results(f->body->g, add_call(f->body->g, c, f->body->inputs));
}

ref *fold_into_call(const subgraph *body, callee_derivative derivative, const graph *rule) {
    folding f = {body, derivative, rule, NULL};
    unlocked(fold, &f);
    return f.results;
}
