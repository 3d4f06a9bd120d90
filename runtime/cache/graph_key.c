// A node is its op, its type and its attributes. A call is its body too.
#include "runtime/cache/graph_key.h"

#include <xxhash.h>

plan_key key_finish(const key_writer *k) {
    XXH128_hash_t hash = XXH3_128bits(k->words, (size_t)k->count * sizeof *k->words);
    return (plan_key){hash.low64, hash.high64};
}

static void put_graph(key_writer *k, const graph *g) {
    key_put(k, (uint64_t)g->nodes.count << 32 | (uint64_t)g->outputs.count);
    vec_each (n, &g->nodes) {
        key_put_node(k, n);
        for (int i = 0; i < n->arity; i++)
            key_put(k, (uint64_t)n->in[i]);
    }
    vec_each (output, &g->outputs)
        key_put(k, (uint64_t)*output);
}

void key_put_node(key_writer *k, const node *n) {
    key_put_head(k, n->op, n->arity, &n->type);
    if (op_is_elementwise(n->op) && n->op != OP_CHECK && n->op != OP_WHERE && !node_has_tag(n))
        return;
    uint64_t words[COUNT_OF(n->attribute_words)];
    node_attributes(n, words);
    for (int i = 0; i < COUNT_OF(words); i++)
        key_put(k, words[i]);
    for (int a = 0; (n->op == OP_VIEW || n->op == OP_UPDATE) && a < n->map_rank; a++) {
        key_put(k, (uint64_t)n->map[a].offset);
        key_put(k, (uint64_t)n->map[a].divisor);
        for (int i = 0; i < (n->op == OP_VIEW ? n->type.rank : MAX_RANK); i++)
            key_put(k, (uint64_t)n->map[a].step[i]);
    }
    if (n->op == OP_CALL)
        put_graph(k, n->callee->body);
}

plan_key graph_key(const graph *g) {
    key_writer k;
    k.count = 0;
    put_graph(&k, g);
    return key_finish(&k);
}
