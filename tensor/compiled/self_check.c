#include "tensor/compiled/self_check.h"

#include "tensor/frame/operation.h"

#include <frit/random.h>

static void append(text *file, frit_tensor t) {
    require_ok(frit_check(t));
    size_t bytes = (size_t)(frit_numel(t) * frit_element_size(t));
    char *data = arena_alloc(file->arena, bytes, 1);
    require_ok(frit_read(t, data, frit_numel(t), frit_dtype_of(t)));
    text_append(file, data, bytes);
}

const self_check *self_check_new(const frit_function *f, const frit_tensor *examples) {
    REQUIRE(f->graph->outputs.count == f->output_count,
            "a function that updates a tensor has no main program");
    arena *a = operation_arena();
    self_check *c = NEW(a, self_check);
    c->file.arena = a;
    frit_tensor random = frit_get_rng_state();
    append(&c->file, random);
    frit_tensor *results = NEW_ARRAY(a, frit_tensor, f->output_count);
    require_ok(frit_call((frit_function *)f, examples, f->input_count, results, f->output_count));
    if (f->draws)
        require_ok(frit_set_rng_state(random));
    for (int i = 0; i < f->input_count + f->output_count; i++)
        append(&c->file, i < f->input_count ? examples[i] : results[i - f->input_count]);
    for (const function_param *p = f->params; p < f->params + f->graph->params.count; p++)
        if (p->role == PARAM_SIZE)
            c->sizes[p->dim] = frit_size(examples[p->input], p->axis);
    return c;
}
