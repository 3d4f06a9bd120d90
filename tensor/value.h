// Recorded values: the lazy graph. A value is an immutable node that counts its references, and it
// is pending until a realize gives it memory. It then lets go of its operands, unless a transform
// may still want them. Everything here is guarded by the lock that an operation holds.
#pragma once

#include "ir/graph.h"
#include "runtime/device.h"

// A buffer as values see it. The indirection lets a storage take its address back from earlier
// readers by handing them a copy.
typedef struct memory {
    int references;
    int readers;    // runs in progress, which do not hold the lock
    buffer *buffer; // NULL if the copy that should have secured it could not be made
    bool read_only;
    bool addressed; // a storage has shown its address, so no other may
    struct memory *next_released;
} memory;

// Something that transforms can name: a variable, or a leaf from frit_input.
typedef struct variable {
    int references;
    int handles; // the references through which a user can still name it
    bool is_input;
    type type;
    struct value *latest; // its newest mark, while that exists
    void *note;           // for whoever holds the lock, and NULL otherwise
} variable;

typedef enum value_kind {
    VALUE_NODE,   // the primitive in `node`
    VALUE_DATA,   // memory that nothing computed
    VALUE_SCALAR, // `node.value`, of rank 0, which reaches kernels as an argument
    VALUE_MARK,   // its operand, as read through `variable` if there is one
    VALUE_UNKNOWN // in a trace, something that exists only when the function is called
} value_kind;

typedef struct value {
    union {
        node node; // `node.in` is not used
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

    bool weak;      // a user's plain number: bool, i64 or f64, giving way to any tensor's dtype
    bool tracked;   // it depends differentiably on a variable or an input
    bool traced;    // it depends in any way on an input or an unknown
    bool spent;     // backward has released its history
    bool needed;    // a realize has computed it without storing it
    bool computing; // a thread is storing it now
    bool copied;    // it is what a shared storage held when it was read

    int64_t weight;  // at least the number of pending values that it needs
    int64_t extent;  // the elements in the largest thing that it is computed from
    uint64_t judged; // when `tracked` and `traced` were last worked out
    uint64_t visit;  // the last walk to reach it,
    int position;    // and its place in that walk
    struct value *next_released;
} value;

typedef VEC(value *) value_vec;

// A value with one reference and room for its operands and map, or NULL.
value *value_allocate(const node *n, value_kind kind);
static inline value *value_retain(value *v) { return v->references++, v; }
void value_release(value *v); // accepts NULL
// Whether a transform may still want its operands once it is stored.
static inline bool value_keeps_graph(const value *v) {
    return v->traced || (v->tracked && !v->spent);
}
// Releases the operands of a stored value, unless it keeps its graph.
void value_prune(value *v);
// The address of a stored value, on its device.
static inline char *value_data(const value *v) {
    return (char *)v->memory->buffer->data + v->offset;
}

// Takes over the reference to `b`, also when it fails and returns NULL.
memory *memory_new(buffer *b);
static inline memory *memory_retain(memory *m) { return m->references++, m; }
void memory_release(memory *m); // accepts NULL

static inline variable *variable_retain(variable *v) { return v->references++, v; }
void variable_release(variable *v); // accepts NULL
