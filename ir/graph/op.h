// The one table of primitives. Everything a user can call is written in these.
//
// Operands of an elementwise primitive have one shape and, unless its rule says otherwise, one
// dtype: broadcasts and casts are nodes of their own. Integers wrap. Arithmetic on f16 and bf16
// computes in f32 and rounds once.
#pragma once

#include "ir/graph/type.h"

// How a node's type follows from its operands and attributes. Batching goes by the same classes.
typedef enum op_rule {
    RULE_SOURCE,   // any type, from its attributes
    RULE_SAME,     // elementwise, of its operands' type
    RULE_COMPARE,  // elementwise, giving bool
    RULE_CONVERT,  // elementwise, giving another dtype
    RULE_SELECT,   // elementwise, of a bool and two values
    RULE_REDUCE,   // the axes in `axes` become 1 long
    RULE_ALONG,    // works along `axis` and keeps the shape
    RULE_MOVE,     // rearranges elements
    RULE_INDEX,    // addresses `axis` by an i64 operand
    RULE_CONTRACT, // sums products, by `labels`
    RULE_CALL,
} op_rule;

enum op_property {
    ON_BOOL = 1, // the dtypes it accepts
    ON_INT = 2,
    ON_FLOAT = 4,
    ON_BITS = ON_BOOL | ON_INT,
    ON_NUMBER = ON_INT | ON_FLOAT,
    ON_ANY = ON_BOOL | ON_NUMBER,
    EXACT = 8,      // exact or correctly rounded, so folding it gives what running it gives
    COMMUTES = 16,  // its operands may be swapped
    LOOP_ONLY = 32, // made by lowering; never in a graph
    IDENTITY = 64,  // its value is its operand's, and it is there to tell some pass something
};

enum { VARIADIC = -1 };

// X(id, name, arity, rule, properties, cost in vector instructions)
// clang-format off
#define OPS(X)                                                                                     \
    /* The graph's input number `param.index`. */                                                  \
    X(PARAM,         "param",         0, RULE_SOURCE,   ON_ANY, 0)                                 \
    /* `value` in every element. */                                                                \
    X(CONST,         "const",         0, RULE_SOURCE,   ON_ANY, 0)                                 \
    /* Elements that nobody may rely on. */                                                        \
    X(EMPTY,         "empty",         0, RULE_SOURCE,   ON_ANY, 0)                                 \
    /* Each element's position along `axis`, as i32 or i64. */                                     \
    X(IOTA,          "iota",          0, RULE_SOURCE,   ON_INT, 1)                                 \
    /* i32 bits from two i64 scalars, a seed and a counter. With T(key, block) for Threefry-2x32 */\
    /* of 20 rounds, low words first: word 0 of T(T(seed, counter), row-major position). */        \
    /* Batched keys have the result's first axes, and positions are then along the others. */      \
    X(RANDOM,        "random",        2, RULE_SOURCE,   ON_INT, 70)                                \
    /* Floats saturate to integers, and NaN gives 0. f64 reaches f16 and bf16 by way of f32. */    \
    X(CAST,          "cast",          1, RULE_CONVERT,  ON_ANY | EXACT, 1)                         \
    X(BITCAST,       "bitcast",       1, RULE_CONVERT,  ON_NUMBER, 0)                              \
    X(STOP_GRADIENT, "stop_gradient", 1, RULE_SAME,     ON_ANY | IDENTITY, 0)                      \
    /* Its operand is decoded from packed weights, afresh wherever it is used: see decoding.h. */  \
    X(DECODED,       "decoded",       1, RULE_SAME,     ON_ANY | IDENTITY, 0)                      \
    /* Stands for an input of a transform other than the one at work. Copies leave it out. */      \
    X(ALIAS,         "alias",         1, RULE_SAME,     ON_ANY | IDENTITY, 0)                      \
    /* What is computed from it does not merge with the same work under another `tag`. */          \
    X(DISTINCT,      "distinct",      1, RULE_SAME,     ON_ANY | IDENTITY, 0)                      \
    /* Large work that comes after it in the graph shares no kernel with work before it. */        \
    X(BARRIER,       "barrier",       1, RULE_SAME,     ON_ANY | IDENTITY, 0)                      \
    /* Its operand gets an array of its own, row-major in this shape. Only passes make these. */   \
    X(STORED,        "stored",        1, RULE_SAME,     ON_ANY | IDENTITY, 0)                      \
    /* The same, with `axes` unrolled. That array may be computed a slab at a time. */             \
    X(SLAB,          "slab",          1, RULE_SAME,     ON_ANY | IDENTITY, 0)                      \
    /* Its operand if that passes `check`. If not, the run fails, and goes on meanwhile with a */  \
    /* harmless value: `check.low` for an index, 1 for a divisor. */                               \
    X(CHECK,         "check",         1, RULE_SAME,     ON_INT, 3)                                 \
    X(NEG,           "neg",           1, RULE_SAME,     ON_NUMBER | EXACT, 1)                      \
    X(ABS,           "abs",           1, RULE_SAME,     ON_NUMBER | EXACT, 1)                      \
    X(NOT,           "not",           1, RULE_SAME,     ON_BITS | EXACT, 1)                        \
    X(FLOOR,         "floor",         1, RULE_SAME,     ON_FLOAT | EXACT, 2)                       \
    X(CEIL,          "ceil",          1, RULE_SAME,     ON_FLOAT | EXACT, 2)                       \
    X(TRUNC,         "trunc",         1, RULE_SAME,     ON_FLOAT | EXACT, 2)                       \
    /* Halves go to the even neighbour. */                                                         \
    X(ROUND,         "round",         1, RULE_SAME,     ON_FLOAT | EXACT, 2)                       \
    X(SQRT,          "sqrt",          1, RULE_SAME,     ON_FLOAT | EXACT, 20)                      \
    X(RSQRT,         "rsqrt",         1, RULE_SAME,     ON_FLOAT, 12)                              \
    X(EXP,           "exp",           1, RULE_SAME,     ON_FLOAT, 14)                              \
    X(EXPM1,         "expm1",         1, RULE_SAME,     ON_FLOAT, 20)                              \
    X(LOG,           "log",           1, RULE_SAME,     ON_FLOAT, 22)                              \
    X(LOG1P,         "log1p",         1, RULE_SAME,     ON_FLOAT, 30)                              \
    X(SIN,           "sin",           1, RULE_SAME,     ON_FLOAT, 25)                              \
    X(COS,           "cos",           1, RULE_SAME,     ON_FLOAT, 25)                              \
    X(TAN,           "tan",           1, RULE_SAME,     ON_FLOAT, 40)                              \
    X(ASIN,          "asin",          1, RULE_SAME,     ON_FLOAT, 40)                              \
    X(ACOS,          "acos",          1, RULE_SAME,     ON_FLOAT, 40)                              \
    X(ATAN,          "atan",          1, RULE_SAME,     ON_FLOAT, 35)                              \
    X(TANH,          "tanh",          1, RULE_SAME,     ON_FLOAT, 30)                              \
    X(ERF,           "erf",           1, RULE_SAME,     ON_FLOAT, 30)                              \
    X(SIGMOID,       "sigmoid",       1, RULE_SAME,     ON_FLOAT, 30)                              \
    X(ADD,           "add",           2, RULE_SAME,     ON_NUMBER | EXACT | COMMUTES, 1)           \
    X(SUB,           "sub",           2, RULE_SAME,     ON_NUMBER | EXACT, 1)                      \
    X(MUL,           "mul",           2, RULE_SAME,     ON_NUMBER | EXACT | COMMUTES, 1)           \
    X(DIV,           "div",           2, RULE_SAME,     ON_FLOAT | EXACT, 16)                      \
    /* These two round down. A zero divisor gives 0: pass it through a check first. */             \
    X(FLOOR_DIV,     "floor_div",     2, RULE_SAME,     ON_INT | EXACT, 60)                        \
    X(FLOOR_MOD,     "floor_mod",     2, RULE_SAME,     ON_INT | EXACT, 60)                        \
    X(FMOD,          "fmod",          2, RULE_SAME,     ON_FLOAT | EXACT, 60)                      \
    /* An integer to a negative power gives 0, unless it is 1 or -1. */                            \
    X(POW,           "pow",           2, RULE_SAME,     ON_NUMBER, 80)                             \
    X(ATAN2,         "atan2",         2, RULE_SAME,     ON_FLOAT, 50)                              \
    /* These two pass NaN on, and give the first operand when the two compare equal. */            \
    X(MAX,           "max",           2, RULE_SAME,     ON_ANY | EXACT, 2)                         \
    X(MIN,           "min",           2, RULE_SAME,     ON_ANY | EXACT, 2)                         \
    X(AND,           "and",           2, RULE_SAME,     ON_BITS | EXACT | COMMUTES, 1)             \
    X(OR,            "or",            2, RULE_SAME,     ON_BITS | EXACT | COMMUTES, 1)             \
    X(XOR,           "xor",           2, RULE_SAME,     ON_BITS | EXACT | COMMUTES, 1)             \
    /* A count that is negative or not below the width shifts everything out. */                   \
    X(SHL,           "shl",           2, RULE_SAME,     ON_INT | EXACT, 2)                         \
    X(SHR,           "shr",           2, RULE_SAME,     ON_INT | EXACT, 2)                         \
    X(EQ,            "eq",            2, RULE_COMPARE,  ON_ANY | EXACT | COMMUTES, 1)              \
    X(NE,            "ne",            2, RULE_COMPARE,  ON_ANY | EXACT | COMMUTES, 1)              \
    X(LT,            "lt",            2, RULE_COMPARE,  ON_ANY | EXACT, 1)                         \
    X(LE,            "le",            2, RULE_COMPARE,  ON_ANY | EXACT, 1)                         \
    X(WHERE,         "where",         3, RULE_SELECT,   ON_ANY | EXACT, 1)                         \
    /* a * b + c, with one rounding where the target can. */                                       \
    X(FMA,           "fma",           3, RULE_SAME,     ON_FLOAT | LOOP_ONLY, 1)                   \
    /* Rotates an i32 left by a constant from 1 to 31. */                                          \
    X(ROTATE,        "rotate",        2, RULE_SAME,     ON_INT | LOOP_ONLY, 1)                     \
    /* On i32: c plus the products of the 4 unsigned bytes of a with the 4 signed bytes of b. */   \
    X(DOT,           "dot",           3, RULE_SAME,     ON_INT | LOOP_ONLY, 1)                     \
    X(SUM,           "sum",           1, RULE_REDUCE,   ON_NUMBER, 1)                              \
    X(PROD,          "prod",          1, RULE_REDUCE,   ON_NUMBER, 1)                              \
    /* Of nothing, these two give the dtype's lowest and highest value. */                         \
    X(AMAX,          "amax",          1, RULE_REDUCE,   ON_ANY, 2)                                 \
    X(AMIN,          "amin",          1, RULE_REDUCE,   ON_ANY, 2)                                 \
    X(CUMSUM,        "cumsum",        1, RULE_ALONG,    ON_NUMBER, 4)                              \
    /* i64 positions in stable order, NaN largest, -0 equal to 0; largest first if `descending`. */\
    X(ARGSORT,       "argsort",       1, RULE_ALONG,    ON_ANY, 200)                               \
    /* (x, n), n an i64 scalar: x, of which only the first n positions along `axis` matter. */     \
    /* The others are unspecified. */                                                              \
    X(TRIM,          "trim",          2, RULE_ALONG,    ON_ANY | IDENTITY, 0)                      \
    /* The same elements in row-major order. */                                                    \
    X(RESHAPE,       "reshape",       1, RULE_MOVE,     ON_ANY, 0)                                 \
    /* Reads its operand through `map`: see view_axis. */                                          \
    X(VIEW,          "view",          1, RULE_MOVE,     ON_ANY, 0)                                 \
    /* (base, source): base, with source written where a view of source's shape would read */     \
    /* through `map`. The map stays in range, has no divisors and reaches no element twice. */     \
    X(UPDATE,        "update",        2, RULE_MOVE,     ON_ANY, 0)                                 \
    X(CAT,           "cat",    VARIADIC, RULE_MOVE,     ON_ANY, 0)                                 \
    /* The operands of these three have one rank, and equal sizes except along `axis`. Indices */ \
    /* are clamped into range: pass them through a check first. */                                 \
    /* (x, index): of index's shape. */                                                            \
    X(GATHER,        "gather",        2, RULE_INDEX,    ON_ANY, 4)                                 \
    /* (base, index, source), index and source of one shape. The last write along `axis` wins. */  \
    X(SCATTER,       "scatter",       3, RULE_INDEX,    ON_ANY, 4)                                 \
    X(SCATTER_ADD,   "scatter_add",   3, RULE_INDEX,    ON_NUMBER, 4)                              \
    /* (x, bounds): position i along `axis` is the sum of x from bounds[i] up to bounds[i + 1]. */ \
    /* bounds is a vector that does not decrease, clamped into range. */                           \
    X(SEGMENT_SUM,   "segment_sum",   2, RULE_INDEX,    ON_NUMBER, 1)                              \
    X(CONTRACT,      "contract",      2, RULE_CONTRACT, ON_NUMBER, 1)                              \
    /* Runs `callee` on its operands. It has no value itself: OP_RESULT reads output `result`. */  \
    X(CALL,          "call",   VARIADIC, RULE_CALL,     ON_ANY, 0)                                 \
    X(RESULT,        "result",        1, RULE_CALL,     ON_ANY, 0)
// clang-format on

#define OP_ID(id, name, arity, rule, properties, cost) OP_##id,
typedef enum op { OPS(OP_ID) OP_COUNT } op;
#undef OP_ID

typedef struct op_info {
    const char *name;
    int arity;
    op_rule rule;
    unsigned properties;
    int cost;
} op_info;

extern const op_info ops[OP_COUNT];

static inline bool op_is_elementwise(op o) {
    return ops[o].rule >= RULE_SAME && ops[o].rule <= RULE_SELECT;
}

static inline bool op_is_identity(op o) { return ops[o].properties & IDENTITY; }

static inline bool op_accepts(op o, frit_dtype d) {
    unsigned kind = dtype_is_float(d) ? ON_FLOAT : ON_INT;
    return ops[o].properties & (d == FRIT_BOOL ? ON_BOOL : kind);
}
