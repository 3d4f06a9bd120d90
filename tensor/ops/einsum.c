// Einstein summation. The equation becomes a label for each axis; a repeated letter is a diagonal
// view; then the pair of operands whose product is smallest is contracted until one is left.
#include "tensor/ops/contract.h"

#include <frit/linalg.h>
#include <math.h>
#include <string.h>

// The letters are labels in alphabetical order. The axes under "..." follow, last one first.
enum { LETTERS = 52, LABEL_COUNT = LETTERS + MAX_RANK, MAX_OPERANDS = 64 };

typedef struct equation {
    const char *text, *at;
    labelled terms[MAX_OPERANDS];
    int term_count;
    int64_t size[LABEL_COUNT];
    int uses[LABEL_COUNT];
    int ellipsis_rank; // the most axes that "..." has stood for
} equation;

// The letters up to the next comma or arrow, and where "..." is among them, or -1.
typedef struct subscripts {
    axis_labels letters;
    int ellipsis;
} subscripts;

static subscripts read_subscripts(equation *e) {
    subscripts s = {.ellipsis = -1};
    for (; *e->at && *e->at != ',' && *e->at != '-'; e->at++) {
        char c = *e->at;
        if (c >= 'A' && c <= 'Z') {
            push_label(&s.letters, c - 'A');
        } else if (c >= 'a' && c <= 'z') {
            push_label(&s.letters, c - 'a' + LETTERS / 2);
        } else if (s.ellipsis < 0 && strncmp(e->at, "...", 3) == 0) {
            s.ellipsis = s.letters.count;
            e->at += 2;
        } else {
            REQUIRE(c == ' ', "unexpected character at position %d of \"%s\"",
                    (int)(e->at - e->text), e->text);
        }
    }
    return s;
}

static axis_labels spelled_out(const subscripts *s, int ellipsis_rank) {
    axis_labels labels = {0};
    for (int i = 0; i <= s->letters.count; i++) {
        for (int back = ellipsis_rank - 1; i == s->ellipsis && back >= 0; back--)
            push_label(&labels, LETTERS + back);
        if (i < s->letters.count)
            push_label(&labels, s->letters.at[i]);
    }
    return labels;
}

// `x` with one axis for each different label.
static labelled diagonal(const equation *e, value *x, const axis_labels *labels) {
    view_axis *map = NEW_ARRAY(operation_arena(), view_axis, labels->count);
    axis_labels distinct = {0};
    type to = {0};
    for (int axis = 0; axis < labels->count; axis++) {
        int first = 0;
        while (first < distinct.count && distinct.at[first] != labels->at[axis])
            first++;
        if (first == distinct.count) {
            push_label(&distinct, labels->at[axis]);
            push_axis(&to, x->type.dims[axis]);
        }
        REQUIRE(size_equal(to.dims[first], x->type.dims[axis]),
                "a letter of \"%s\" has two sizes in %s", e->text, NAME_OF(x));
        map[axis].divisor = map[axis].step[first] = 1;
    }
    return (labelled){to.rank == x->type.rank ? x : v_view(x, &to, map), distinct};
}

static void read_operand(equation *e, value *x) {
    subscripts s = read_subscripts(e);
    int unnamed = x->type.rank - s.letters.count;
    REQUIRE(s.ellipsis < 0 ? unnamed == 0 : unnamed >= 0,
            "\"%s\" gives %d subscripts to operand %d, %s", e->text, s.letters.count, e->term_count,
            NAME_OF(x));
    e->ellipsis_rank = (int)max64(e->ellipsis_rank, unnamed);
    axis_labels labels = spelled_out(&s, unnamed);
    for (int axis = 0; axis < labels.count; axis++) {
        int label = labels.at[axis];
        int64_t size = x->type.dims[axis], known = e->uses[label]++ ? e->size[label] : 1;
        REQUIRE(size == 1 || known == 1 || size_equal(size, known),
                "in \"%s\", dimension %d of operand %d, %s, should be %s long", e->text, axis,
                e->term_count, NAME_OF(x), size_text(known));
        e->size[label] = size == 1 ? known : size;
    }
    e->terms[e->term_count++] = diagonal(e, widened(x), &labels);
}

static axis_labels read_output(equation *e) {
    subscripts s = {.ellipsis = 0};
    if (!*e->at) {
        for (int letter = 0; letter < LETTERS; letter++)
            if (e->uses[letter] == 1)
                push_label(&s.letters, letter);
        return spelled_out(&s, e->ellipsis_rank);
    }
    REQUIRE(*e->at != ',', "\"%s\" names more than the %d operands given", e->text, e->term_count);
    REQUIRE(e->at[1] == '>', "\"%s\" has a '-' that is not part of \"->\"", e->text);
    e->at += 2;
    s = read_subscripts(e);
    REQUIRE(!*e->at, "\"%s\" goes on after its output", e->text);
    REQUIRE(__builtin_popcountll(label_set(&s.letters)) == s.letters.count,
            "the output of \"%s\" repeats a letter", e->text);
    for (int i = 0; i < s.letters.count; i++)
        REQUIRE(e->uses[s.letters.at[i]], "the output of \"%s\" has a letter that no operand has",
                e->text);
    return spelled_out(&s, e->ellipsis_rank);
}

// The labels of terms i and j that the output or another term still needs.
static uint64_t surviving(const equation *e, int i, int j, uint64_t output) {
    uint64_t needed = output;
    for (int k = 0; k < e->term_count; k++)
        if (k != i && k != j)
            needed |= label_set(&e->terms[k].labels);
    return needed & (label_set(&e->terms[i].labels) | label_set(&e->terms[j].labels));
}

static void contract_cheapest_pair(equation *e, uint64_t output) {
    int first = 0, second = 1;
    double least = INFINITY;
    for (int j = 1; j < e->term_count; j++) {
        for (int i = 0; i < j; i++) {
            double elements = 1;
            each_bit (label, surviving(e, i, j, output))
                elements *= (double)size_capacity(e->size[label]);
            if (elements < least) {
                least = elements;
                first = i;
                second = j;
            }
        }
    }
    axis_labels kept = {0};
    each_bit (label, surviving(e, first, second, output))
        push_label(&kept, label);
    e->terms[first] = (labelled){v_contract(e->terms[first], e->terms[second], &kept), kept};
    e->terms[second] = e->terms[--e->term_count];
}

frit_tensor frit_einsum(const char *text, const frit_tensor *operands, int count) {
    OPERATION();
    REQUIRE(text && operands && count > 0, "it needs an equation and an operand");
    if (count > MAX_OPERANDS)
        refuse(FRIT_ERROR_LIMIT, "%d operands are more than the limit of %d", count, MAX_OPERANDS);
    equation *e = NEW(operation_arena(), equation);
    e->text = e->at = text;
    value *first = take_alone(operands[0]);
    require_kind(first->type.dtype, ON_NUMBER);
    read_operand(e, first);
    for (int i = 1; i < count; i++) {
        REQUIRE(*e->at == ',', "\"%s\" names %d of the %d operands given", text, i, count);
        e->at++;
        read_operand(e, take_like(operands[i], first, "operand"));
    }
    axis_labels output = read_output(e);
    while (e->term_count > 2)
        contract_cheapest_pair(e, label_set(&output));
    if (e->term_count == 2)
        return result_like(v_contract(e->terms[0], e->terms[1], &output), first);
    labelled only = e->terms[0];
    if (dtype_is_float(first->type.dtype) || only.labels.count == output.count)
        return result_like(v_arrange(only, &output), first);
    only.value = record_cast(only.value, FRIT_I64);
    return result(v_arrange(only, &output));
}
