// Recorded values: the lazy graph. A value is an immutable node that counts its references, and it
// is pending until a realize gives it memory. It then lets go of its operands, unless a transform
// may still want them. Everything here is guarded by the lock that an operation holds.
#pragma once

#include "ir/graph/graph.h"
#include "runtime/device/device.h"

// A buffer as values see it. The indirection lets a storage take its address back from earlier
// readers by handing them a copy.
typedef struct memory {
    int references;
    int readers;         // runs in progress, which do not hold the lock
    buffer *buffer;      // NULL if the copy that should have secured it could not be made
    uint64_t overwrites; // how often it may have changed under a value that stayed the same
    bool read_only;
    bool addressed; // a storage has shown its address, so no other may
    bool is_table;  // frit worked it out from a graph, and no user can reach it
    char *note;     // what explaining tells of it, or NULL; it is freed with the memory
    struct memory *next_released;
} memory;

// Something that transforms can name: a variable, or a leaf from frit_input.
typedef struct variable {
    int references;
    int handles; // the references through which a user can still name it
    bool is_input;
    bool is_crossing; // its one mark is stored, as a copy of an operand on another device
    type type;
    int64_t strides[MAX_RANK], offset; // where a variable lies in its storage
    uint64_t serial;      // variables and values are numbered in the order they are made
    struct value *latest; // its newest mark, while that exists
    void *note;           // for whoever holds the lock, and NULL otherwise
} variable;

typedef enum value_kind {
    VALUE_NODE,   // the primitive in `node`
    VALUE_DATA,   // memory, with nothing known of where it came from
    VALUE_SCALAR, // `node.value`, of rank 0, which reaches kernels as an argument
    VALUE_MARK,   // its operand, as read through `variable` if there is one
    VALUE_UNKNOWN // in a trace, something that exists only when the function is called
} value_kind;

// Where its elements are. It has memory from VALUE_STORED on.
typedef enum value_state {
    VALUE_FRESH,     // nowhere yet
    VALUE_DISCARDED, // a realize has computed them without storing them
    VALUE_COMPUTING, // a thread is storing them now
    VALUE_STORED,
    VALUE_BORROWED, // in a shared storage's memory, until the operation ends
    VALUE_COPIED    // they were borrowed, and had to be copied
} value_state;

// What it depends on differentiably.
typedef enum value_history {
    HISTORY_NONE,
    HISTORY_INPUTS,    // inputs, but no variable
    HISTORY_VARIABLES, // a variable
    HISTORY_SPENT      // a variable, but backward has released the way there
} value_history;

// Whether a bad index or a zero divisor could stop it from being computed.
typedef enum value_risk { RISK_NONE, RISK_UNTESTED, RISK_FAILS } value_risk;

typedef struct value {
    union {
        node node; // `node.in` is not used, and the op is OP_PARAM unless this is a VALUE_NODE
        struct {
            op op;
            int arity;
            const ref *unused;
            type type;
        };
    };
    struct value **in;
    value_kind kind;
    int references;
    int holders; // the references that are storages
    memory *memory;
    int64_t offset;     // in bytes, into `memory`
    variable *variable; // of a mark
    uint64_t serial;
    size_t size; // of its block, which also holds `in` and the map

    value_state state;
    value_history history;
    value_risk risk; // while it is pending
    bool traced;     // it depends in any way on an input or an unknown
    bool weak;       // a user's plain number: bool, i64 or f64, giving way to any tensor's dtype
    uint8_t depth;   // of the pending computation behind it, up to a few levels

    int64_t measured; // by the thread's clock, when all that is pending behind it was last counted
    int64_t extent;   // the elements in the largest thing that it is computed from
    uint64_t judged;  // when its history was last worked out

    uint64_t visit;     // the last walk to reach it,
    int position;       // its place in that walk,
    struct value *link; // and what follows it there
    struct value *next; // among those being freed, or borrowed
} value;

typedef VEC(value *) value_vec;

// A value with one reference, which refers to `operands`, or NULL.
value *value_new(const node *n, value_kind kind, value *const *operands);
// A value of type `t` in `m`, or NULL.
value *value_stored(const type *t, memory *m, int64_t offset);
// Makes `m`, which it retains, the place of the elements of `v`.
void value_place(value *v, memory *m, int64_t offset);
static inline value *value_retain(value *v) { return v->references++, v; }
void value_release(value *v); // accepts NULL

static inline bool value_is_pending(const value *v) {
    return !v->memory && (v->kind == VALUE_NODE || v->kind == VALUE_MARK);
}
static inline value_risk value_risk_of(const value *v) { return v->memory ? RISK_NONE : v->risk; }
// Whether it has the elements of its operand, in the same order.
static inline bool value_is_alias(const value *v) {
    return v->kind == VALUE_MARK || v->op == OP_RESHAPE || v->op == OP_STOP_GRADIENT;
}
// What `v` is once pending aliases are looked through.
value *value_underlying(value *v);
// The same for reshapes alone, which leaves its history as it is.
static inline value *value_unshaped(value *v) {
    while (!v->memory && v->op == OP_RESHAPE && v->history != HISTORY_SPENT)
        v = v->in[0];
    return v;
}
// Whether storing it would save work, and whether it would do so without taking more room than
// what it is computed from.
bool value_computes(const value *v);
bool value_is_worth_storing(const value *v);
// The address of a stored value, on its device.
static inline char *value_data(const value *v) {
    return (char *)v->memory->buffer->data + v->offset;
}

static inline bool value_is_tracked(const value *v) { return v->history != HISTORY_NONE; }
static inline bool value_requires_grad(const value *v) { return v->history >= HISTORY_VARIABLES; }
// Whether a transform may still want its operands once it is stored.
static inline bool value_keeps_graph(const value *v) {
    return v->traced || v->history == HISTORY_INPUTS || v->history == HISTORY_VARIABLES;
}
// Works out the history of `v` from that of its operands.
void value_inherit(value *v);
// Does so for all below `v`, if a variable or input has lost its last handle since. Makes a walk.
void value_judge(value *v);
// Releases the operands of a stored value, unless it keeps its graph.
void value_prune(value *v);

// Values in an order where operands come first. It takes no memory and no stack, because it is
// threaded through the values themselves, so it lasts only until the next walk begins.
typedef struct walk {
    uint64_t id;
    int count;
    value *first, *last;
} walk;

walk walk_begin(void);
// Adds `root`, after the operands of each value for which `descend` is true.
void walk_add(walk *w, value *root, bool (*descend)(const value *v));
#define each_value(v, w) for (value * (v) = (w)->first; (v); (v) = (v)->link)

// Takes over the reference to `b`, also when it fails and returns NULL.
memory *memory_new(buffer *b);
static inline memory *memory_retain(memory *m) { return m->references++, m; }
void memory_release(memory *m); // accepts NULL
// Memory on `d` with one reference, and the same holding a copy of `data`, which is on `from`.
frit_status memory_allocate(device d, int64_t bytes, memory **result);
frit_status memory_copy(device d, device from, const void *data, int64_t bytes, memory **result);
// Releasing wrapped memory runs a user's deleter, which must not find the lock held. It waits in a
// list that the first of these takes, under the lock, and the second frees.
memory *memory_take_released(void);
void memory_free_released(memory *list);

// Greater than the serial of all that has been made so far, and less than that of what follows.
uint64_t serial_new(void);

// One with no references, or NULL.
variable *variable_new(const type *t, bool is_input);
static inline variable *variable_retain(variable *v) { return v->references++, v; }
void variable_release(variable *v); // accepts NULL
// The same for references through which a user can name it. Both accept NULL.
void variable_hold(variable *v);
void variable_drop(variable *v);
// Holds it until `a` is freed, which must be under the lock.
void variable_hold_in(arena *a, variable *v);
