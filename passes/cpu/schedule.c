// Printing a CPU schedule.
#include "passes/cpu/schedule.h"

#include "base/integer.h"

#include <inttypes.h>
#include <string.h>

static void print_sizes(text *out, const char *label, const int64_t *size, int rank) {
    for (int v = 0; v < rank; v++)
        text_printf(out, "%s%" PRId64, v ? " x " : label, size[v]);
}

static void print_loops(text *out, const loops_choice *c) {
    if (c->axis < 0)
        text_put(out, c->axis == NO_AXIS ? "scalar" : "undecided");
    else
        text_printf(out, "lanes along i%d, %d at a time", c->axis, c->copies);
}

static void print_product(text *out, const product_choice *c) {
    text_printf(out,
                "register tile of %d rows x %d vectors, %s factor across lanes, blocks of %d terms "
                "and %d rows, panel %s, rows %s",
                c->tile_rows, c->vectors, c->second_across ? "second" : "first", c->block_depth,
                c->chunk_rows,
                c->prepacked     ? "prepacked"
                : c->packs_panel ? "packed"
                                 : "in place",
                c->packs_rows ? "packed" : "in place");
}

static void print_packed(text *out, const packed_choice *c) {
    static const char *const inputs[] = {"floats", "scaled bytes", "bytes"};
    text_printf(out, "packed weights times %s, %d vectors at a time", inputs[c->method],
                c->vectors);
}

static void print_sweep(text *out, const cpu_schedule *s, int number) {
    const sweep_choice *c = &s->sweeps[number];
    text_put(out, "  sweep of stages");
    for (int i = 0; i < s->stage_count; i++)
        if (s->sweep_of[i] == number)
            text_printf(out, " %d", i);
    for (int i = 0, said = 0; s->kind == CPU_CHAIN && i < s->stage_count; i++)
        if (s->sweep_of[i] == number && !said++)
            text_printf(out, " in pass %d", s->pass_of[i]);
    text_put(out, ": ");
    switch (c->kind) {
    case SWEEP_LOOPS: print_loops(out, &c->loops); break;
    case SWEEP_PRODUCT: print_product(out, &c->product); break;
    case SWEEP_PACKED: print_packed(out, &c->packed); break;
    case SWEEP_SORT: text_put(out, "sort"); break;
    }
    text_put(out, "\n");
}

static void print_lengths(text *out, served_lengths serves) {
    if (serves.bands)
        text_printf(out, ", for lengths of i%d", serves.var);
    each_bit (first, serves.bands & ~(serves.bands << 1)) {
        int last = next_bit(~serves.bands, first) - 1;
        text_printf(out, " %d-", (first - 1) * BAND + 1);
        if (last < LAST_BAND)
            text_printf(out, "%d", last * BAND);
    }
}

void cpu_schedule_print(text *out, const cpu_schedule *s) {
    static const char *const names[] = {[CPU_TILES] = "tiles",
                                        [CPU_PRODUCT] = "product",
                                        [CPU_STRIPS] = "strips",
                                        [CPU_CHAIN] = "chain",
                                        [CPU_SCATTER] = "scatter"};
    text_printf(out, "schedule: %s, %d lanes, %s", names[s->kind], s->lanes,
                s->parallel ? "parallel" : "one thread");
    if (s->kind == CPU_SCATTER)
        text_printf(out, ", %" PRId64 " destinations a task, lists of %d, prefetched %d ahead",
                    s->scatter.destinations, s->scatter.listed, s->scatter.ahead);
    print_sizes(out, ", tile ", s->size, s->rank);
    if (memcmp(s->size, s->span, sizeof s->size) != 0)
        print_sizes(out, ", task ", s->span, s->rank);
    if (s->strip != NO_AXIS)
        text_printf(out, ", strip along i%d", s->strip);
    if (s->kind == CPU_CHAIN)
        text_printf(out, ", blocks of %d columns%s", s->block,
                    s->columns_across ? " across lanes" : "");
    print_lengths(out, s->serves);
    text_put(out, "\n");
    for (int number = 0; number < s->sweep_count; number++)
        print_sweep(out, s, number);
}
