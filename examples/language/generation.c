// Two compiled functions do all the work. One reads a part of the prompt, and the other a single
// token. Both write the cache in place and choose the next token. Their lengths are dynamic sizes,
// so nothing compiles after the first prompt, and a step takes time only for the tokens there are.
#include "generation.h"

#include "support.h"

#include <inttypes.h>
#include <stdlib.h>

enum { LONGEST_PART = 256 }; // of a prompt: enough rows that its products do not wait for memory

// What one step gives: the chosen token [1, 1], and the logits [1, vocabulary] it came from.
enum { TOKEN, LOGITS, STEP_OUTPUTS };

struct generator {
    const language_model *model;
    sampling sampling;
    kv_cache cache;
    int64_t context, length; // the cache's capacity, and how much of it is filled
    int64_t unread;          // a token that was printed but is not in the cache yet, or NO_TOKEN
    frit_tensor places;      // 0, 1, ... for the whole cache
    int64_t compiles;        // the compiler's runs up to the end of the first prompt
    frit_function *read_part, *read_one;
};

generator *generator_new(const language_model *m, sampling s, int64_t context) {
    // By default a kernel is interpreted at first, and might be compiled in the middle of an
    // answer.
    if (!getenv("FRIT_COMPILE"))
        frit_set_compile_policy("always");
    // Packed copies would double the memory, and only long prompts would gain by them.
    if (!getenv("FRIT_PACKING_LIMIT"))
        frit_set_packing_limit(0);
    frit_tensor *all = resize(NULL, 2 * (size_t)m->layers, sizeof(frit_tensor));
    for (int64_t i = 0; i < 2 * m->layers; i++)
        all[i] = frit_empty(FRIT_DIMS(1, m->heads, context, m->head_width), m->dtype);
    generator *g = resize(NULL, 1, sizeof *g);
    *g = (generator){m,
                     s,
                     {all, all + m->layers},
                     context,
                     .unread = NO_TOKEN,
                     .places = frit_arange_int(0, context, 1, FRIT_I64)};
    return g;
}

void generator_free(generator *g) {
    frit_function_free(g->read_part);
    frit_function_free(g->read_one);
    free(g->cache.keys);
    free(g);
}

void generator_restart(generator *g) {
    g->length = 0;
    g->unread = NO_TOKEN;
}

static frit_tensor choose(frit_tensor logits, sampling s) {
    if (s.top_k <= 1 || s.temperature == 0)
        return frit_argmax(logits, FRIT_DIMS(1), true);
    int64_t all = frit_size(logits, 1);
    frit_ranked best = frit_topk(logits, s.top_k < all ? s.top_k : all, 1, true);
    frit_tensor odds = frit_softmax(frit_div(best.values, frit_scalar(s.temperature)), 1);
    return frit_gather(best.indices, 1, frit_multinomial(odds, 1, true));
}

// A function of up to `most` tokens, their positions, and the places of the cache that they see.
// Only the length of that last input matters.
static bool compile_step(generator *g, int64_t most, frit_function **function) {
    const language_model *m = g->model;
    frit_scope trace = frit_trace_begin();
    most = most < g->context ? most : g->context;
    int64_t count = most == 1 ? 1 : frit_size_new("count", 1, most, most);
    g->cache.seen = frit_size_new("seen", 1, g->context, g->context);
    frit_named inputs[] = {
        {"tokens", frit_input(frit_empty(FRIT_DIMS(1, count), FRIT_I64))},
        {"positions", frit_input(frit_empty(FRIT_DIMS(count), FRIT_I64))},
        {"places", frit_input(frit_empty(FRIT_DIMS(g->cache.seen), FRIT_I64))},
    };
    frit_tensor states = m->states(m->network, inputs[0].tensor, inputs[1].tensor, &g->cache);
    frit_tensor logits = m->logits(m->network, frit_select(states, 1, -1));
    frit_named outputs[] = {{"next", choose(logits, g->sampling)}, {"logits", logits}};
    bool ok = succeeded(frit_compile(inputs, 3, outputs, STEP_OUTPUTS, function));
    return succeeded(frit_scope_end(trace)) && ok;
}

// Reads `ids` into the cache, and replaces `step` by what follows from the last.
static bool read_tokens(generator *g, const int64_t *ids, int64_t total, frit_tensor *step) {
    bool ok = true;
    for (int64_t done = 0, count; ok && done < total; done += count, g->length += count) {
        count = total - done < LONGEST_PART ? total - done : LONGEST_PART;
        frit_scope scope = frit_scope_begin();
        frit_tensor inputs[] = {frit_from_data(ids + done, FRIT_DIMS(1, count), FRIT_I64),
                                frit_narrow(g->places, 0, g->length, count),
                                frit_narrow(g->places, 0, 0, g->length + count)};
        frit_tensor outputs[STEP_OUTPUTS];
        frit_function *read = count == 1 ? g->read_one : g->read_part;
        ok = succeeded(frit_call(read, inputs, 3, outputs, STEP_OUTPUTS));
        for (int i = 0; i < STEP_OUTPUTS; i++)
            frit_assign(&step[i], outputs[i]);
        ok = succeeded(frit_scope_end(scope)) && ok;
    }
    return ok;
}

static bool read_prompt(generator *g, const token_list *prompt, frit_tensor *step) {
    int64_t unread = g->unread != NO_TOKEN, count = (int64_t)prompt->count;
    if (count == 0 || count + unread > g->context - g->length)
        return complain("a prompt of %" PRId64
                        " tokens does not fit: there is room for 1 to %" PRId64,
                        count, g->context - g->length - unread);
    return (g->read_one ||
            (succeeded(frit_realize(g->places)) && compile_step(g, LONGEST_PART, &g->read_part) &&
             compile_step(g, 1, &g->read_one))) &&
           read_tokens(g, &g->unread, unread, step) && read_tokens(g, prompt->ids, count, step);
}

// Prints a token, unless it ends the text.
static bool print_token(const language_model *m, int64_t id) {
    for (size_t i = 0; i < m->endings.count; i++)
        if (id == m->endings.ids[i])
            return false;
    size_t length;
    const char *bytes = tokenizer_bytes(m->words, id, &length);
    fwrite(bytes, 1, length, stdout);
    fflush(stdout);
    return true;
}

// Prints the token in `step` and those that follow from it. `logits`, if it is not NULL, gets a
// tensor for each. Returns how many were chosen, or -1.
static int64_t continue_text(generator *g, frit_tensor *step, int64_t limit, frit_tensor *logits) {
    for (int64_t count = 1, id;; count++) {
        if (!succeeded(frit_item_int(step[TOKEN], &id)))
            return -1;
        if (logits)
            logits[count - 1] = frit_clone(step[LOGITS]);
        g->unread = print_token(g->model, id) ? id : NO_TOKEN;
        if (g->unread == NO_TOKEN || count >= limit || g->length == g->context)
            return count;
        if (!read_tokens(g, &id, 1, step))
            return -1;
    }
}

bool generate(generator *g, const token_list *prompt, int64_t limit, const char *logits_file) {
    double started = seconds_now();
    frit_tensor step[STEP_OUTPUTS] = {0};
    bool is_first = !g->read_one, ok = read_prompt(g, prompt, step);
    double ready = seconds_now();
    if (is_first)
        g->compiles = frit_counter_value(FRIT_COUNTER_COMPILES);
    frit_tensor *logits = logits_file ? resize(NULL, (size_t)g->context, sizeof *logits) : NULL;
    int64_t count = ok ? continue_text(g, step, limit, logits) : -1;
    putchar('\n');
    fflush(stdout);
    if (count > 0)
        fprintf(stderr,
                "%zu tokens read; first token after %.3f s; %" PRId64
                " more at %.1f tokens/s, with "
                "%" PRId64 " compiler runs\n",
                prompt->count, ready - started, count - 1,
                (double)(count - 1) / (seconds_now() - ready),
                frit_counter_value(FRIT_COUNTER_COMPILES) - g->compiles);
    ok = count > 0 &&
         (!logits || succeeded(frit_save_npy(logits_file, frit_cat(logits, (int)count, 0))));
    free(logits);
    for (int i = 0; i < STEP_OUTPUTS; i++)
        frit_release(step[i]);
    return ok;
}
