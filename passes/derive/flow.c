// Flags are as small as they can be. Most often there are none, or one that says whether a step is
// the first, and those that no product asks for are never computed.
#include "passes/derive/flow.h"

#include "ir/graph/build.h"

flow flow_of(absorber *a, ref derivative) {
    return (flow){absorbed(a, derivative),
                  derivative == NO_REF ? NO_REF : absorber_flags(a, derivative)};
}

ref flow_seed(absorber *a, flow f) {
    return f.value == NO_REF ? NO_REF : absorber_flagged_seed(a, f.value, f.flags);
}

flow flow_take(recurrence_builder *b, operand_role role, flow f) {
    if (f.value == NO_REF)
        return f;
    flow seen = {recurrence_take(b, role, f.value), NO_REF};
    if (f.flags != NO_REF && role == ROLE_ROWS)
        f.flags = g_broadcast(b->outer, f.flags,
                              (type[]){type_resized(type_at(b->outer, f.flags), 0, b->form.steps)});
    if (f.flags != NO_REF)
        seen.flags = recurrence_take(b, role, f.flags);
    return seen;
}

bool flow_widen(flow_form *form, const graph *g, flow f) {
    flow_form old = *form;
    form->present |= f.value != NO_REF;
    form->flagged |= f.value == NO_REF || f.flags != NO_REF;
    form->axes |= f.flags == NO_REF ? 0 : type_long_axes(type_at(g, f.flags));
    return form->present &&
           (!old.present || old.flagged != form->flagged || old.axes != form->axes);
}

static flow in_form(graph *g, flow_form form, const type *t, flow f) {
    type flags = type_reduced(t, ~form.axes);
    flags.dtype = FRIT_BOOL;
    return (flow){f.value == NO_REF ? g_number(g, t, 0) : f.value,
                  !form.flagged       ? NO_REF
                  : f.flags == NO_REF ? g_number(g, &flags, f.value != NO_REF)
                                      : g_broadcast(g, f.flags, &flags)};
}

carried_flow flow_carry(recurrence_builder *b, flow_form form, const type *t, flow start) {
    flow none = {NO_REF, NO_REF};
    return (carried_flow){
        form, flow_take(b, ROLE_CARRY, form.present ? in_form(b->outer, form, t, start) : none)};
}

void flow_set_next(recurrence_builder *b, const carried_flow *c, flow next) {
    if (!c->form.present)
        return;
    next = in_form(b->body, c->form, type_at(b->body, c->inside.value), next);
    recurrence_find(b, c->inside.value)->next = next.value;
    if (c->form.flagged)
        recurrence_find(b, c->inside.flags)->next = next.flags;
}

flow flow_stack(recurrence_builder *b, flow f) {
    f.value = f.value == NO_REF ? NO_REF : recurrence_stack(b, f.value);
    f.flags = f.flags == NO_REF ? NO_REF : recurrence_stack(b, f.flags);
    return f;
}

flow flow_last(const recurrence_builder *b, const carried_flow *c) {
    return (flow){c->inside.value == NO_REF ? NO_REF : recurrence_find(b, c->inside.value)->last,
                  c->inside.flags == NO_REF ? NO_REF : recurrence_find(b, c->inside.flags)->last};
}

flow flow_stacked(const recurrence_builder *b, flow positions) {
    return (flow){positions.value == NO_REF ? NO_REF : b->stacked.at[positions.value],
                  positions.flags == NO_REF ? NO_REF : b->stacked.at[positions.flags]};
}
