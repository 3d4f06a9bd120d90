// Editions mostly have the same recipes, so a value is named by its recipe and its sources' ports,
// and is made and stored once for all of them.
#include "tensor/compiled/export_prepared.h"

#include "runtime/program/preparation.h"
#include "runtime/program/program.h"

typedef struct prepared_port {
    plan_key key;
    buffer *value; // NULL until some edition reads it
} prepared_port;

typedef struct collector {
    bundle *bundle;
    int given; // the ports that there were at first
    VEC(prepared_port) made;
    buffer **values; // those of the edition at hand, by parameter
    int value_count;
} collector;

static void release_values(collector *p) {
    while (p->value_count)
        buffer_release(p->values[--p->value_count]);
}

static void release_all(void *object) {
    collector *p = object;
    release_values(p);
    vec_each (each, &p->made)
        buffer_release(each->value);
}

static int port_for(collector *p, const loaded_recipe *r, int output, const int *port_of) {
    key_writer k;
    k.count = 0;
    key_put(&k, r->key.low);
    key_put(&k, r->key.high);
    key_put(&k, (uint64_t)output);
    for (int i = 0; i < r->source_count; i++)
        key_put(&k, (uint64_t)port_of[r->sources[i]]);
    plan_key key = key_finish(&k);
    int at = 0;
    while (at < p->made.count && !keys_equal(p->made.at[at].key, key))
        at++;
    if (at == p->made.count)
        vec_push(p->bundle->arena, &p->made, (prepared_port){key});
    return p->given + at;
}

static void prepare_edition(collector *p, edition *e, device host) {
    arena *a = p->bundle->arena;
    int count = e->plan->graph->params.count;
    int *port_of = NEW_ARRAY(a, int, count);
    void **data = NEW_ARRAY(a, void *, count);
    e->port_of = port_of;
    for (int i = 0; i < p->given; i++) {
        port_of[i] = i;
        data[i] = (void *)p->bundle->params[i].data;
    }
    const preparation *recipes = program_preparation(a, e->plan, host);
    if (!recipes)
        return;
    vec_each (r, &recipes->recipes)
        for (int i = 0; i < r->count; i++)
            port_of[r->first + i] = port_for(p, r, i, port_of);
    p->values = NEW_ARRAY(a, buffer *, count);
    p->value_count = count;
    for (int i = p->given; i < count; i++) {
        buffer *known = p->made.at[port_of[i] - p->given].value;
        p->values[i] = known ? buffer_retain(known) : NULL;
    }
    arena_require(a, preparation_run(a, recipes, data, p->values));
    for (int i = p->given; i < count; i++) {
        prepared_port *port = &p->made.at[port_of[i] - p->given];
        if (!port->value && p->values[i])
            port->value = buffer_retain(p->values[i]);
    }
    release_values(p);
}

void add_prepared_ports(bundle *b, device host) {
    collector *p = NEW(b->arena, collector);
    *p = (collector){b, b->param_count};
    arena_defer(b->arena, release_all, p);
    vec_each (e, &b->editions)
        prepare_edition(p, e, host);
    port *ports = NEW_ARRAY(b->arena, port, p->given + p->made.count);
    for (int i = 0; i < p->given; i++)
        ports[i] = b->params[i];
    vec_each (each, &p->made)
        ports[b->param_count++] = (port){
            PORT_CONSTANT, "prepared", each->value ? each->value->data : NULL, .is_prepared = true};
    b->params = ports;
}
