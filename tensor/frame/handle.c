// A failure is a handle too: an error tensor, which fails every operation that it is given to.
#include "tensor/frame/handle.h"

#include "tensor/context/arguments.h"
#include "tensor/frame/table.h"
#include "tensor/record/sizes.h"

static bool has_owner(const thread *t) { return t->scope || t->operation->outer; }

void require_scope(void) {
    if (lock_holder->failed_scopes)
        refuse(FRIT_ERROR_MEMORY, "the scope could not be opened: out of memory");
    if (!has_owner(lock_holder))
        refuse(FRIT_ERROR_HANDLE, "no scope is open on this thread: call frit_scope_begin first");
}

// Gives a new handle to the outermost operation if this is an inner one, or else to the scope.
static frit_tensor hand_out(cell *s) {
    thread *t = lock_holder;
    if (t->operation->outer)
        ring_append(&t->operation->outermost->handles, &s->siblings);
    else
        cell_move(s, t->scope);
    return (frit_tensor){cell_id(s)};
}

frit_tensor publish(const tensor *t) {
    require_scope();
    cell *s = cell_for_tensor(t);
    if (!s)
        require_ok(fail_memory());
    return hand_out(s);
}

frit_tensor publish_storage(storage *whole, bool is_complex) {
    cell *s = cell_new();
    if (!s)
        require_ok(fail_memory());
    s->kind = CELL_TENSOR;
    tensor *t = &s->tensor;
    layout_set_contiguous(&t->layout, &whole->value->type);
    t->storage = whole;
    t->family = whole->author;
    t->variable = NULL;
    t->sparse = NULL;
    if (is_complex)
        *t = tensor_complex(t);
    tensor_retain(t);
    return hand_out(s);
}

frit_tensor error_handle(frit_status status, const char *message) {
    if (!has_owner(lock_holder))
        return bare_error(status);
    cell *s = cell_for_error(status, message);
    return s ? hand_out(s) : bare_error(FRIT_ERROR_MEMORY);
}

tensor *tensor_find(frit_tensor t) {
    cell *s = cell_find(t.id);
    return s && s->kind == CELL_TENSOR ? &s->tensor : NULL;
}

void refuse_handle(frit_tensor t) {
    const cell *s = handle_find(t);
    uint64_t status = t.id >> 32;
    if (s)
        pass_on(fail(s->error.status, "%s", s->error.message));
    if (!is_given(t))
        refuse(FRIT_ERROR_HANDLE, "the tensor is undefined");
    if ((uint32_t)t.id == 0 && status == FRIT_ERROR_MEMORY)
        refuse(FRIT_ERROR_MEMORY, "an earlier operation ran out of memory");
    if ((uint32_t)t.id == 0 && status <= FRIT_ERROR_LINALG)
        refuse((frit_status)status, "an earlier operation failed, and no scope was open on its "
                                    "thread: call frit_scope_begin first");
    refuse(FRIT_ERROR_HANDLE, "the handle is stale: it was released, or its scope has ended");
}

__attribute__((cold, noinline)) static tensor *with_sizes_checked(tensor *t) {
    if (type_dynamic_axes(&t->layout.type))
        require_dynamic_shape(&t->layout.type);
    return t;
}

inline tensor *tensor_of(frit_tensor t) {
    tensor *found = tensor_find(t);
    if (!found)
        refuse_handle(t);
    if (tensor_is_complex(found))
        require_complex_allowed();
    return sizes_in_use ? with_sizes_checked(found) : found;
}

tensor *dense_of(frit_tensor t) {
    tensor *found = tensor_of(t);
    REQUIRE(!found->sparse, "expected a strided tensor, but %s is sparse",
            type_name(&found->layout.type).text);
    return found;
}

value *take(frit_tensor t) { return tensor_read(dense_of(t)); }
