// Connectionist temporal classification. A target of n labels has 2 n + 1 *states*: its labels,
// with blanks around and between them. At each time an alignment stays in its state, moves to the
// next, or skips a blank between unequal labels. A recurrence sums over all alignments, in
// logarithms.
#include "ir/graph/recurrence.h"
#include "tensor/ops/gather.h"
#include "tensor/ops/loss.h"
#include "tensor/ops/routine.h"
#include "tensor/ops/running.h"
#include "tensor/ops/sum.h"
#include "tensor/record/open_body.h"

#include <math.h>

// x moved up by `count` states, with -inf coming in.
static ref from_earlier(graph *g, ref x, int count) {
    const type *t = type_at(g, x);
    ref state = g_iota(g, (type[]){type_as(t, FRIT_I32)}, 0);
    return g_where(g, g_binary(g, OP_LT, state, g_number(g, type_at(g, state), count)),
                   g_number(g, t, -INFINITY), g_slice(g, x, 0, -count, t->dims[0]));
}

// Takes each state's log-probability at each time, and a row that is 0 where a skip may end and
// -inf elsewhere. Row t of the result sums the alignments of t steps that end in a state or the one
// before it.
static void build_alignments(graph *outer, const ref *in, unsigned options) {
    (void)options;
    const type *all = type_at(outer, in[0]);
    type row = type_row(all);
    recurrence_builder b = recurrence_begin(outer, &(recurrence){.steps = all->dims[0]});
    ref start =
        g_unary(outer, OP_LOG,
                g_slice(outer, g_number(outer, &(type){row.dtype, 1, {1}}, 1), 0, 0, row.dims[0]));
    ref so_far = recurrence_take(&b, ROLE_CARRY, start),
        now = recurrence_take(&b, ROLE_ROWS, in[0]);
    ref skips = recurrence_take(&b, ROLE_FIXED, g_reshape(outer, in[1], &row));
    graph *g = b.body;
    ref near = log_add_exp(g, so_far, from_earlier(g, so_far, 1));
    ref arriving = log_add_exp(g, near, g_binary(g, OP_ADD, from_earlier(g, so_far, 2), skips));
    recurrence_find(&b, so_far)->next = g_binary(g, OP_ADD, arriving, now);
    recurrence_stack(&b, near);
    recurrence_end(&b);
    graph_output(outer, b.stacked.at[0]);
}

// As [batch, 1], from 0 to `most`.
static value *take_lengths(frit_tensor lengths, int64_t batch, int64_t most) {
    value *v = take_index(lengths);
    REQUIRE(count_of(&v->type) == batch, "the lengths %s do not fit a batch of %s", NAME_OF(v),
            size_text(batch));
    return checked_index(v_along(v, 0, 2), 0, most + 1);
}

// Targets that are joined in a vector, as rows. A trace cannot know how long the longest is.
static value *as_rows(value *joined, value *lengths) {
    int64_t total = joined->type.dims[0];
    int64_t width =
        is_describing() || !total
            ? total
            : max64(*(int64_t *)read_to_host(v_reduce(OP_AMAX, lengths, all_axes(lengths))), 0);
    value *starts = v_sub(checked_index(v_cumsum(lengths, 0), 0, total + 1), lengths);
    value *at = v_add(starts, v_range(FRIT_I64, width));
    return v_reshape(v_gather(joined, v_flatten(at), 0), &at->type);
}

// The class of each state, as [batch, states].
static value *states_of(value *labels, value *lengths, value *blank) {
    value *state = v_range(FRIT_I64, 2 * labels->type.dims[1] + 1), *one = v_const(state, 1);
    value *which = v_binary(OP_SHR, state, one),
          *is_label = v_and(v_eq(v_and(state, one), one), v_lt(which, lengths));
    labels = v_slice(labels, 1, 0, labels->type.dims[1] + 1);
    return v_where(is_label, v_gather_slices(labels, which, 1), blank);
}

frit_tensor frit_ctc_loss(frit_tensor log_probs, frit_tensor targets, frit_tensor input_lengths,
                          frit_tensor target_lengths, int64_t blank, bool zero_infinity,
                          frit_reduction reduction) {
    OPERATION();
    value *given = take_float(log_probs), *labels = take_index(targets);
    for (int i = 0; i < given->type.rank; i++)
        fixed_size(given->type.dims[i], "a size of the log-probabilities");
    REQUIRE(given->type.rank == 3, "it needs [time, batch, classes], not %s", NAME_OF(given));
    int64_t time = given->type.dims[0], batch = given->type.dims[1], classes = given->type.dims[2];
    REQUIRE(blank >= 0 && blank < classes, "the blank is no class of %s", NAME_OF(given));
    REQUIRE(labels->type.rank == 1 || (labels->type.rank == 2 && labels->type.dims[0] == batch),
            "the targets %s do not fit %s", NAME_OF(labels), NAME_OF(given));
    value *steps = take_lengths(input_lengths, batch, time);
    value *lengths =
        take_lengths(target_lengths, batch,
                     fixed_size(labels->type.dims[labels->type.rank - 1], "the targets' length"));
    value *states = states_of(labels->type.rank == 1 ? as_rows(labels, lengths) : labels, lengths,
                              v_integer(FRIT_I64, blank));
    states = v_unsqueeze(checked_index(states, 0, classes), 1);

    value *in_time = v_unsqueeze(v_lt(v_range(FRIT_I64, time), steps), 2);
    value *x = v_mask(in_time, v_move_axis(widened(given), 0, 1));
    type each = type_resized(&states->type, 1, time + 1);
    value *repeated = v_eq(states, v_slice(states, 2, -2, each.dims[2]));
    value *operands[] = {v_gather(v_slice(x, 1, 0, time + 1), v_expand(states, &each), 2),
                         v_mask(repeated, v_number(x, -INFINITY))};
    value *sums = run_routine(&(routine){build_alignments, 0, 2, 2}, operands)[0];
    value *end = v_add(v_mul(steps, v_integer(FRIT_I64, each.dims[2])), v_times(lengths, 2));
    value *terms = v_neg(v_gather(v_merge_axes(sums, 1, 2), end, 1));

    // PyTorch's gradient has these terms too. They cancel behind a log_softmax.
    value *probabilities = v_squeeze(v_sum(v_mask(in_time, v_exp(x)), BIT(1) | BIT(2)), BIT(2));
    terms = v_derived_as(terms, v_add(terms, probabilities));
    terms = zero_infinity ? v_unless(v_equals(terms, INFINITY), 0, terms) : terms;
    if (reduction == FRIT_REDUCTION_MEAN)
        terms = v_div(terms, record_cast(v_max(lengths, v_const(lengths, 1)), terms->type.dtype));
    return result_like(v_combined(v_flatten(terms), NULL, reduction), given);
}
