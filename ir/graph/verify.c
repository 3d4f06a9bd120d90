// The type rule of each class of primitive. Each rule returns what is wrong, or NULL.
#include "base/integer.h"
#include "ir/graph/callee.h"
#include "ir/graph/view.h"

#include <string.h>

typedef const type *const *operand_types;

#define NEED(condition, complaint)                                                                 \
    do {                                                                                           \
        if (!(condition))                                                                          \
            return (complaint);                                                                    \
    } while (0)

static bool has_axis(const node *n) { return n->axis >= 0 && n->axis < n->type.rank; }

// Whether two shapes agree except perhaps along `axis`.
static bool same_off_axis(const type *a, const type *b, int axis) {
    for (int i = 0; i < a->rank && a->rank == b->rank; i++)
        if (i != axis && a->dims[i] != b->dims[i])
            return false;
    return a->rank == b->rank;
}

static const char *source_rule(const node *n, operand_types in) {
    if (n->op == OP_PARAM)
        NEED(n->param.index >= 0 && !(n->param.by_value && n->type.rank),
             "only scalars go by value");
    if (n->op == OP_CONST)
        NEED(scalar_cast(n->value, n->type.dtype, n->type.dtype).i == n->value.i,
             "the value is not one of its dtype");
    if (n->op == OP_IOTA)
        NEED(has_axis(n) && dtype_size(n->type.dtype) >= 4, "it needs an axis, and i32 or i64");
    for (int i = 0; i < n->arity; i++)
        NEED(in[i]->dtype == FRIT_I64 && n->type.dtype == FRIT_I32 &&
                 type_same_shape(in[i], in[0]) && in[i]->rank <= n->type.rank &&
                 !memcmp(in[i]->dims, n->type.dims, (size_t)in[i]->rank * sizeof(int64_t)),
             "it makes i32 from i64 keys, whose one shape its own starts with");
    return NULL;
}

static const char *elementwise_rule(const node *n, operand_types in) {
    op_rule rule = ops[n->op].rule;
    frit_dtype from = in[n->arity - 1]->dtype;
    for (int i = 0; i < n->arity; i++) {
        NEED(type_same_shape(in[i], &n->type), "shapes differ");
        NEED(in[i]->dtype == (rule == RULE_SELECT && i == 0 ? FRIT_BOOL : from), "dtypes differ");
    }
    if (rule != RULE_CONVERT)
        NEED(n->type.dtype == (rule == RULE_COMPARE ? FRIT_BOOL : from), "wrong result dtype");
    if (n->op == OP_BITCAST)
        NEED(dtype_size(from) == dtype_size(n->type.dtype) && from != FRIT_BOOL,
             "element sizes differ");
    if (n->op == OP_CHECK)
        NEED(n->check.who, "it names no operation");
    return NULL;
}

static const char *reduce_rule(const node *n, operand_types in) {
    NEED(in[0]->rank == n->type.rank && n->axes >> n->type.rank == 0, "an axis is out of range");
    for (int i = 0; i < n->type.rank; i++)
        NEED(n->type.dims[i] == (n->axes & BIT(i) ? 1 : in[0]->dims[i]), "wrong result shape");
    return NULL;
}

static const char *along_rule(const node *n, operand_types in) {
    NEED(has_axis(n), "the axis is out of range");
    NEED(type_same_shape(in[0], &n->type), "shapes differ");
    NEED(n->op != OP_ARGSORT || n->type.dtype == FRIT_I64, "positions are i64");
    NEED(n->op != OP_TRIM || (in[1]->dtype == FRIT_I64 && in[1]->rank == 0),
         "the length is an i64 scalar");
    return NULL;
}

static const char *map_rule(const node *n, const type *from, const type *to) {
    NEED(n->map_rank == from->rank, "the map's rank is not the operand's");
    for (int a = 0; a < from->rank; a++) {
        NEED(n->map[a].divisor >= 1, "a divisor is below 1");
        NEED(n->op == OP_VIEW || n->map[a].divisor == 1, "the map has a divisor");
        for (int i = to->rank; i < MAX_RANK; i++)
            NEED(n->map[a].step[i] == 0, "the map has a step past the view's rank");
    }
    NEED(n->op == OP_VIEW || view_in_range(n->map, from, to), "the map leaves the base");
    NEED(n->op == OP_VIEW || !type_count(to) || !view_repeated_axes(n->map, from->rank, to),
         "the map reaches an element twice");
    return NULL;
}

static const char *cat_rule(const node *n, operand_types in) {
    NEED(has_axis(n) && n->arity > 0, "it needs an axis and a part");
    int64_t length = 0;
    for (int i = 0; i < n->arity; i++) {
        NEED(same_off_axis(in[i], &n->type, n->axis), "the parts' shapes differ");
        NEED(!__builtin_add_overflow(length, in[i]->dims[n->axis], &length), "wrong result shape");
    }
    NEED(length == n->type.dims[n->axis], "wrong result shape");
    return NULL;
}

static const char *move_rule(const node *n, operand_types in) {
    for (int i = 0; i < n->arity; i++)
        NEED(in[i]->dtype == n->type.dtype, "dtypes differ");
    switch (n->op) {
    case OP_RESHAPE: return type_count(in[0]) == type_count(&n->type) ? NULL : "counts differ";
    case OP_VIEW: return map_rule(n, in[0], &n->type);
    case OP_UPDATE:
        NEED(type_same_shape(in[0], &n->type), "the result is not shaped like the base");
        return map_rule(n, in[0], in[1]);
    default: return cat_rule(n, in);
    }
}

static const char *index_rule(const node *n, operand_types in) {
    NEED(has_axis(n), "the axis is out of range");
    NEED(in[1]->dtype == FRIT_I64, "indices are i64");
    NEED(same_off_axis(in[0], &n->type, n->axis), "shapes differ off the axis");
    if (n->op == OP_SEGMENT_SUM) {
        NEED(in[1]->rank == 1 && in[1]->dims[0] == n->type.dims[n->axis] + 1,
             "there must be one more bound than segments");
    } else if (n->op == OP_GATHER) {
        NEED(type_same_shape(in[1], &n->type), "the result is not shaped like the index");
    } else {
        NEED(type_same_shape(in[0], &n->type), "the result is not shaped like the base");
        NEED(same_off_axis(in[1], in[0], n->axis), "shapes differ off the axis");
        NEED(type_same_shape(in[1], in[2]) && in[2]->dtype == n->type.dtype,
             "the source does not match");
    }
    return NULL;
}

static const char *contract_rule(const node *n, operand_types in) {
    const type *terms[] = {in[0], in[1], &n->type};
    const uint8_t *labels[] = {n->labels.left, n->labels.right, n->labels.result};
    int64_t size[MAX_LABELS] = {0};
    uint64_t users[MAX_LABELS] = {0};
    NEED(in[0]->dtype == in[1]->dtype, "dtypes differ");
    for (int term = 0; term < 3; term++) {
        for (int i = 0; i < terms[term]->rank; i++) {
            int label = labels[term][i];
            NEED(label < MAX_LABELS && !(users[label] & BIT(term)), "a label is bad or repeated");
            NEED(!users[label] || size[label] == terms[term]->dims[i], "a label has two sizes");
            size[label] = terms[term]->dims[i];
            users[label] |= BIT(term);
        }
    }
    for (int label = 0; label < MAX_LABELS; label++)
        NEED(__builtin_popcountll(users[label]) != 1, "a label is used only once");
    return NULL;
}

static const char *call_rule(const node *n, operand_types in) {
    const graph *body = n->callee->body;
    NEED(n->arity == body->params.count, "wrong number of operands");
    for (int i = 0; i < n->arity; i++)
        NEED(type_equal(in[i], (type[]){callee_operand_type(n->callee, i)}),
             "an operand has the wrong type");
    return NULL;
}

static const char *complaint_about(const node *n, operand_types in) {
    const op_info *info = &ops[n->op];
    NEED(info->arity == VARIADIC || info->arity == n->arity, "wrong number of operands");
    NEED(!(info->properties & LOOP_ONLY), "it belongs to the loop IR");
    NEED(op_accepts(n->op, n->type.dtype), "it does not accept the dtype");
    if (info->rule >= RULE_REDUCE && info->rule != RULE_CALL && n->arity && n->op != OP_ARGSORT)
        NEED(in[0]->dtype == n->type.dtype, "wrong result dtype");
    switch (info->rule) {
    case RULE_SOURCE: return source_rule(n, in);
    case RULE_REDUCE: return reduce_rule(n, in);
    case RULE_ALONG: return along_rule(n, in);
    case RULE_MOVE: return move_rule(n, in);
    case RULE_INDEX: return index_rule(n, in);
    case RULE_CONTRACT: return contract_rule(n, in);
    case RULE_CALL: return n->op == OP_CALL ? call_rule(n, in) : NULL;
    default: return elementwise_rule(n, in);
    }
}

static frit_status verify_type(const type *t) {
    if (t->rank > MAX_RANK)
        return fail(FRIT_ERROR_LIMIT, "a value would have %d dimensions, and the limit is %d",
                    t->rank, MAX_RANK);
    if (t->rank < 0 || (unsigned)t->dtype >= DTYPE_COUNT)
        return fail(FRIT_ERROR_INTERNAL, "internal error: a value has a bad rank or dtype");
    int64_t count = 1; // Zeros are left out, so that strides fit too.
    for (int i = 0; i < t->rank; i++) {
        if (t->dims[i] < 0)
            return fail(FRIT_ERROR_INTERNAL, "internal error: %s has a negative size",
                        type_name(t).text);
        if (__builtin_mul_overflow(count, max64(t->dims[i], 1), &count) || count > MAX_ELEMENTS)
            return fail(FRIT_ERROR_LIMIT, "%s is too large: the limit is 2^56 elements",
                        type_name(t).text);
    }
    return FRIT_OK;
}

frit_status node_verify(const node *n, const type *const *operands) {
    TRY(verify_type(&n->type));
    const char *complaint = complaint_about(n, operands);
    if (!complaint)
        return FRIT_OK;
    fail(FRIT_ERROR_INTERNAL, "internal error: %s: %s: %s from", ops[n->op].name, complaint,
         type_name(&n->type).text);
    for (int i = 0; i < n->arity && i < 3; i++)
        fail(FRIT_ERROR_INTERNAL, "%s %s", error_message(), type_name(operands[i]).text);
    return FRIT_ERROR_INTERNAL;
}
