// Export: plan a compiled function's graph again for the chosen target, print it as a bundle, and
// put the files in place together.
#include "base/integer.h"
#include "codegen/export/bundle.h"
#include "passes/derive/batch.h"
#include "runtime/host/file.h"
#include "runtime/host/processor.h"
#include "tensor/compiled/export_casadi.h"
#include "tensor/compiled/export_prepared.h"
#include "tensor/compiled/function.h"
#include "tensor/compiled/self_check.h"
#include "tensor/frame/operation.h"

#include <errno.h>
#include <frit/export.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum { USUAL_THREADS = 8, MOST_THREADS = 1024, USUAL_BLOCK = 64, MOST_BLOCK = 1 << 16, KB = 1024 };

// A named target has modest caches, so that its source does not depend on where it was exported.
// The target "any" is all those for a CPU, best first.
static const struct {
    const char *name;
    target target;
} targets[] = {
    {"avx512", {ISA_AVX512, 64, 32, 32 * KB, .l2_bytes = 1024 * KB}},
    {"avx2", {ISA_AVX2, 32, 16, 32 * KB, .l2_bytes = 512 * KB}},
    {"neon", {ISA_NEON, 16, 32, 32 * KB, .l2_bytes = 512 * KB}},
    {"baseline", {ISA_BASELINE, 16, 16, 32 * KB, .l2_bytes = 512 * KB}},
    {"cuda",
     {ISA_CUDA, 16, 255, 48 * KB, 4096 * KB, .gpu = {.architecture = 75, .multiprocessors = 64}}},
};

static void choose_targets(bundle *b, const char *name) {
    b->target_name = name;
    if (strcmp(name, "native") == 0) {
        const host_target *h = NULL;
        require_ok(host_target_named(name, &h));
        b->target_name = h->name;
        vec_push(b->arena, &b->editions, (edition){host_describe(h)});
    }
    for (int i = 0; i < COUNT_OF(targets); i++)
        if (strcmp(name, targets[i].name) == 0 ||
            (strcmp(name, "any") == 0 && targets[i].target.isa != ISA_CUDA))
            vec_push(b->arena, &b->editions, (edition){targets[i].target});
    REQUIRE(b->editions.count,
            "unknown target \"%.80s\": expected any, baseline, avx2, avx512, neon, native or cuda",
            name);
}

static void take_options(bundle *b, const frit_function *f, const frit_export_options *o) {
    choose_targets(b, o->target ? o->target : "any");
    REQUIRE(o->threads >= 0 && o->threads <= MOST_THREADS, "threads is %d: expected 0 to %d",
            o->threads, MOST_THREADS);
    REQUIRE(o->batch_block >= 0 && o->batch_block <= MOST_BLOCK,
            "batch_block is %d: expected 0 to %d", o->batch_block, MOST_BLOCK);
    b->threads = o->threads ? o->threads : USUAL_THREADS;
    vec_each (e, &b->editions)
        e->target.threads = o->threads;
    if (!o->batch)
        return;
    b->block = o->batch_block ? o->batch_block : USUAL_BLOCK;
    REQUIRE(b->editions.at[0].target.isa != ISA_CUDA,
            "a CUDA export has no batch entry point: export a vmap instead");
    REQUIRE(!f->dims, "a function with dynamic sizes has no batch entry point");
    REQUIRE(f->graph->outputs.count == f->output_count && !f->draws,
            "a function that updates state or draws random numbers has no batch entry point");
}

// The export would refuse every size but that one.
static void require_no_size_fixed(const size_table *t) {
    for (int i = 0; t && i < t->condition_count; i++) {
        const size_condition *c = &t->conditions[i];
        for (const size_dim *d = t->dims; d < t->dims + t->dim_count; d++)
            REQUIRE(c->relation != SIZES_EQUAL ||
                        (size_is_dynamic(c->left) && size_is_dynamic(c->right)) ||
                        (c->left != d->size && c->right != d->size),
                    "\"%s\" is dynamic, but %s has fixed it at %lld, as in the example", d->name,
                    c->who, (long long)(c->left == d->size ? c->right : c->left));
    }
}

static void take_ports(bundle *b, const frit_function *f) {
    b->params = NEW_ARRAY(b->arena, port, b->param_count);
    for (int i = 0; i < b->param_count; i++) {
        port *s = &b->params[i];
        s->label = f->params[i].name;
        s->sized = &f->types[i];
        if (f->params[i].role == PARAM_CAPTURED) {
            void *data = arena_alloc(
                b->arena, (size_t)type_bytes(type_at(f->graph, f->graph->params.at[i])), 1);
            function_read_captured(f, i, data);
            s->kind = PORT_CONSTANT;
            s->data = data;
            s->is_table = f->params[i].captured.storage->value->memory->is_table;
        } else if (f->params[i].role == PARAM_SIZE) {
            s->kind = PORT_SIZE;
            s->offset = f->params[i].dim;
        } else if (f->params[i].role != PARAM_INPUT) {
            s->kind = PORT_RANDOM;
            s->offset = f->params[i].role == PARAM_COUNTER;
        }
    }
    b->results = NEW_ARRAY(b->arena, port, b->result_count);
    for (int i = 0; i < b->result_count; i++)
        b->results[i] = (port){.label = f->output_names[i], .sized = &f->types[b->param_count + i]};
}

// The function of `size` examples, with the same captured parameters.
static graph *block_graph(arena *a, const frit_function *f, int size) {
    graph *g = graph_new(a);
    int count = f->graph->params.count;
    ref *params = refs_new(g, count), *example = refs_new(g, count);
    for (int i = 0; i < count; i++) {
        const node *n = node_at(f->graph, f->graph->params.at[i]);
        type t = i < f->input_count ? batched_type(g, &n->type, size) : n->type;
        params[i] = graph_param(g, &t, i >= f->input_count && n->param.by_value);
    }
    for (int i = 0; i < count; i++) {
        const type *t = type_at(f->graph, f->graph->params.at[i]);
        example[i] = i < f->input_count ? graph_param(g, t, false) : params[i];
    }
    subgraph one = {g, example, f->input_count, inline_graph(g, f->graph, example),
                    f->output_count};
    const ref *results = batch_function(&one, params, size);
    return subgraph_extract(&(subgraph){g, params, count, results, f->output_count});
}

typedef struct output_file {
    const char *path, *partial;
    const void *data;
    size_t bytes;
} output_file;

typedef struct part {
    bundle bundle;
    const frit_function *function;
    const weight_kind *weights;
} part;

typedef struct job {
    part whole;
    casadi_export *casadi; // NULL unless these routines are exported in its place
    part routines[CASADI_ROUTINES];
    const char *directory;
    const self_check *check; // NULL without a main program
    output_file files[6];
    int file_count;
} job;

static void add_file(job *j, const char *ending, const void *data, size_t bytes) {
    arena *a = j->whole.bundle.arena;
    const char *path = arena_printf(a, "%s/%s%s", j->directory, j->whole.bundle.name, ending);
    const char *partial =
        arena_printf(a, "%s/.frit%s-%016" PRIx64, j->directory, ending, unique_number());
    if (bytes)
        j->files[j->file_count++] = (output_file){path, partial, data, bytes};
}

static void make_directory(arena *a, const char *directory) {
    for (const char *end = directory; *end;) {
        end += 1 + strcspn(end + 1, "/");
        const char *path = arena_printf(a, "%.*s", (int)(end - directory), directory);
        struct stat found;
        if (mkdir(path, 0777) != 0 && stat(path, &found) != 0)
            arena_fail(a, FRIT_ERROR_FILE, "cannot make the directory %s: %m", path);
    }
}

static bool write_contents(int descriptor, void *file) {
    return write_all(descriptor, ((output_file *)file)->data, ((output_file *)file)->bytes);
}

static bool stage(output_file *file) {
    struct stat old;
    if (stat(file->path, &old) == 0 && S_ISDIR(old.st_mode)) {
        errno = EISDIR;
        return false;
    }
    return file_replace(file->partial, write_contents, file) == FRIT_OK;
}

// No file takes its name until all of them are on the disk.
static void write_files(arena *a, job *j) {
    make_directory(a, j->directory);
    const output_file *failed = NULL;
    for (int i = 0; !failed && i < j->file_count; i++)
        failed = stage(&j->files[i]) ? NULL : &j->files[i];
    for (int i = 0; !failed && i < j->file_count; i++)
        failed = rename(j->files[i].partial, j->files[i].path) == 0 ? NULL : &j->files[i];
    if (!failed)
        return;
    frit_status status = fail(FRIT_ERROR_FILE, "cannot write %s: %m", failed->path);
    for (int i = 0; i < j->file_count; i++)
        unlink(j->files[i].partial);
    arena_require(a, status);
}

static void plan_part(arena *a, part *p) {
    bundle *b = &p->bundle;
    const frit_function *f = p->function;
    const graph *block = b->block ? block_graph(a, f, b->block) : NULL;
    const void **known = NEW_ARRAY(a, const void *, b->param_count + 1);
    for (int i = 0; i < b->param_count; i++)
        known[i] = b->params[i].is_table ? b->params[i].data : NULL;
    vec_each (e, &b->editions) {
        e->plan = plan_graph(a, f->graph, &e->target,
                             &(plan_options){.replaces = f->replaces,
                                             .fixed_shapes = true,
                                             .weights = p->weights,
                                             .known = known});
        if (block)
            e->block_plan = plan_graph(a, block, &e->target,
                                       &(plan_options){.fixed_shapes = true, .known = known});
    }
    add_prepared_ports(b, device_is_host(f->device) ? f->device : (device){DEVICE_CPU, 0});
    bundle_prepare(b);
}

static void export_for_casadi(arena *a, void *context) {
    job *j = context;
    bundle *b = &j->whole.bundle;
    casadi_export *x = j->casadi;
    x->name = b->name;
    b->macro = "FRIT_CASADI";
    bundle_name_ports(b);
    for (int i = 0; i < x->input_count; i++)
        x->inputs[i].name = b->params[i].name;
    for (int i = 0; i < x->output_count; i++)
        x->outputs[i].name = b->results[i].name;
    for (int r = 0; r < CASADI_ROUTINES; r++) {
        x->routines[r] = &j->routines[r].bundle;
        x->routines[r]->is_routine = true;
        plan_part(a, &j->routines[r]);
    }
    text source = {.arena = a}, header = {.arena = a};
    casadi_print(&header, &source, x);
    add_file(j, ".h", header.data, header.length);
    add_file(j, ".c", source.data, source.length);
    write_files(a, j);
}

static void export_function(arena *a, void *context) {
    job *j = context;
    bundle *b = &j->whole.bundle;
    plan_part(a, &j->whole);
    bool cuda = b->edition.target.isa == ISA_CUDA;
    text source = {.arena = a}, header = {.arena = a};
    bundle_print_header(&header, b,
                        cuda ? bundle_print_cuda(&source, b) : bundle_print_c(&source, b));
    add_file(j, ".h", header.data, header.length);
    add_file(j, cuda ? ".cu" : ".c", source.data, source.length);
    add_file(j, ".weights", b->weights.words, (size_t)b->weights.bytes);
    add_file(j, ".state", b->state.words, (size_t)b->state.bytes);
    if (j->check) {
        text program = {.arena = a};
        bundle_print_main(&program, b, j->check->sizes);
        add_file(j, "_main.c", program.data, program.length);
        add_file(j, ".check", j->check->file.data, j->check->file.length);
    }
    write_files(a, j);
}

static void take_part(part *p, const frit_function *f, const char *name,
                      const frit_export_options *o) {
    p->function = f;
    p->bundle = (bundle){.arena = operation_arena(),
                         .name = name,
                         .param_count = f->graph->params.count,
                         .result_count = f->output_count,
                         .replaces = f->replaces,
                         .sizes = f->dims,
                         .draws = f->draws};
    require_no_size_fixed(f->dims);
    take_options(&p->bundle, f, o);
    take_ports(&p->bundle, f);
    p->weights = o->plain_weights ? NULL : weights_for_plan(&f->weights, true);
}

static void take_routines(job *j, const frit_export_options *o) {
    static const char *const roles[CASADI_ROUTINES] = {"value", "jacobian", "gradient", "hessian"};
    frit_function *routines[CASADI_ROUTINES];
    j->casadi = casadi_trace(j->whole.function, routines);
    for (int r = 0; r < CASADI_ROUTINES; r++)
        take_part(&j->routines[r], routines[r],
                  arena_printf(operation_arena(), "frit_casadi_%s", roles[r]), o);
}

frit_status frit_export(const frit_function *function, const char *name, const char *directory,
                        const frit_export_options *options) {
    STATUS_OPERATION();
    REQUIRE(function && name, "the %s is NULL", function ? "name" : "function");
    REQUIRE(directory && *directory, "no directory is given: use \".\" for the current one");
    const frit_export_options *o = options ? options : &(frit_export_options){0};
    job j = {.directory = directory};
    bundle_check_name(&(bundle){.arena = operation_arena(), .name = name});
    take_part(&j.whole, function, name, o);
    bool cuda = j.whole.bundle.editions.at[0].target.isa == ISA_CUDA;
    REQUIRE(!o->casadi || !(cuda || o->batch || o->examples), "an export for CasADi has no %s",
            cuda       ? "CUDA form"
            : o->batch ? "batch entry point"
                       : "main program");
    REQUIRE(!cuda || !o->examples, "a CUDA export has no main program");
    if (o->examples)
        j.check = self_check_new(function, o->examples);
    if (o->casadi)
        take_routines(&j, o);
    unlocked(o->casadi ? export_for_casadi : export_function, &j);
    return FRIT_OK;
}
