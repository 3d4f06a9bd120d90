// The table of primitives, as data.
#include "ir/graph/op.h"

#define OP_INFO(id, name, arity, rule, properties, cost) {name, arity, rule, properties, cost},
const op_info ops[OP_COUNT] = {OPS(OP_INFO)};
