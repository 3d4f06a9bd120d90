// One walk backwards, which stops at whatever is in memory.
#include "ir/graph/decoding.h"

static bool is_in_memory(const node *n) {
    return n->op == OP_PARAM || n->op == OP_STORED || ops[n->op].rule == RULE_CALL;
}

bool *decoding_nodes(arena *a, const graph *g) {
    bool *decoding = NEW_ARRAY(a, bool, g->nodes.count);
    for (ref r = g->nodes.count - 1; r >= 0; r--) {
        const node *n = node_at(g, r);
        decoding[r] |= n->op == OP_DECODED;
        for (int i = 0; decoding[r] && i < n->arity; i++)
            decoding[n->in[i]] |= !is_in_memory(node_at(g, n->in[i]));
    }
    return decoding;
}
