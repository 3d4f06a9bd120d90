// Text generation with GPT-2. The prompt goes through the model at once, as ordinary lazy
// operations. Every later token is one call of a compiled function, whose position is a tensor and
// whose cache is updated in place, so that a longer sequence is never a new shape.
#include "model.h"
#include "support.h"
#include "tokenizer.h"

#include <inttypes.h>
#include <stdlib.h>

typedef struct settings {
    const char *folder, *prompt, *weights, *device, *logits_file;
    int64_t tokens, top_k, seed;
    double temperature;
} settings;

// What one step gives: the chosen token [1, 1], and the logits [1, vocabulary] it came from.
enum { TOKEN, LOGITS, STEP_OUTPUTS };

static frit_tensor choose(frit_tensor logits, const settings *s) {
    if (s->top_k <= 1 || s->temperature == 0)
        return frit_argmax(logits, FRIT_DIMS(1), true);
    int64_t all = frit_size(logits, 1);
    frit_ranked best = frit_topk(logits, s->top_k < all ? s->top_k : all, 1, true);
    frit_tensor odds = frit_softmax(frit_div(best.values, frit_scalar(s->temperature)), 1);
    return frit_gather(best.indices, 1, frit_multinomial(odds, 1, true));
}

static void record_step(const gpt2 *model, const gpt2_cache *cache, const settings *s,
                        frit_tensor tokens, frit_tensor positions, frit_tensor step[STEP_OUTPUTS]) {
    frit_tensor states = gpt2_forward(model, tokens, positions, cache);
    step[LOGITS] = gpt2_logits(model, frit_select(states, 1, -1));
    step[TOKEN] = choose(step[LOGITS], s);
}

// A function from one token to the next, which also advances `position`.
static bool compile_step(const gpt2 *model, const gpt2_cache *cache, const settings *s,
                         frit_tensor position, frit_function **function) {
    frit_scope trace = frit_trace_begin();
    frit_named token = {"token", frit_input(frit_zeros(FRIT_DIMS(1, 1), FRIT_I64))};
    frit_tensor step[STEP_OUTPUTS];
    record_step(model, cache, s, token.tensor, position, step);
    frit_add_(position, frit_scalar_int(1));
    frit_named outputs[] = {{"next", step[TOKEN]}, {"logits", step[LOGITS]}};
    bool ok = succeeded(frit_compile(&token, 1, outputs, STEP_OUTPUTS, function));
    return succeeded(frit_scope_end(trace)) && ok;
}

// Prints a token, unless it ends the text.
static bool print_token(const tokenizer *words, int64_t id) {
    if (id == tokenizer_end_of_text(words))
        return false;
    size_t length;
    const char *bytes = tokenizer_bytes(words, id, &length);
    fwrite(bytes, 1, length, stdout);
    fflush(stdout);
    return true;
}

// Prints the token in `step` and those that follow from it. `logits`, if it is not NULL, gets a
// tensor for each. Returns how many were chosen, or -1.
static int64_t continue_text(frit_function *next, frit_tensor step[STEP_OUTPUTS],
                             const tokenizer *words, int64_t limit, frit_tensor *logits) {
    for (int64_t count = 1, id;; count++) {
        if (!succeeded(frit_item_int(step[TOKEN], &id)))
            return -1;
        if (logits)
            logits[count - 1] = frit_clone(step[LOGITS]);
        if (!print_token(words, id) || count == limit)
            return count;
        frit_tensor last[] = {step[TOKEN], step[LOGITS]};
        if (!succeeded(frit_call(next, &last[TOKEN], 1, step, STEP_OUTPUTS)))
            return -1;
        frit_release(last[TOKEN]);
        frit_release(last[LOGITS]);
    }
}

static bool generate(const gpt2 *model, const gpt2_cache *cache, const tokenizer *words,
                     const token_list *prompt, const settings *s) {
    int64_t length = (int64_t)prompt->count;
    double started = seconds_now();
    frit_tensor step[STEP_OUTPUTS];
    frit_scope scope = frit_scope_begin();
    record_step(model, cache, s, frit_from_data(prompt->ids, FRIT_DIMS(1, length), FRIT_I64),
                frit_arange_int(0, length, 1, FRIT_I64), step);
    frit_keep(step[TOKEN]);
    frit_keep(step[LOGITS]);
    frit_function *next = NULL;
    if (!succeeded(frit_scope_end(scope)) || !succeeded(frit_realize_all(step, STEP_OUTPUTS)) ||
        !compile_step(model, cache, s, frit_full_int(FRIT_DIMS(1), length, FRIT_I64), &next)) {
        frit_function_free(next);
        return false;
    }

    double ready = seconds_now();
    int64_t compiles = frit_counter_value(FRIT_COUNTER_COMPILES);
    frit_tensor *logits = s->logits_file ? resize(NULL, (size_t)s->tokens, sizeof *logits) : NULL;
    fputs(s->prompt, stdout);
    int64_t count = continue_text(next, step, words, s->tokens, logits);
    putchar('\n');
    fflush(stdout);
    if (count > 0)
        fprintf(stderr,
                "first token after %.3f s; %" PRId64 " more at %.1f tokens/s, with %" PRId64
                " compiler runs\n",
                ready - started, count - 1, (double)(count - 1) / (seconds_now() - ready),
                frit_counter_value(FRIT_COUNTER_COMPILES) - compiles);
    bool ok =
        count > 0 &&
        (!logits || succeeded(frit_save_npy(s->logits_file, frit_cat(logits, (int)count, 0))));
    free(logits);
    frit_function_free(next);
    return ok;
}

static bool run(const gpt2 *model, const tokenizer *words, const settings *s) {
    token_list prompt;
    bool ok = tokenizer_encode(words, *s->prompt ? s->prompt : "<|endoftext|>", &prompt);
    int64_t room = model->context - (int64_t)prompt.count + 1;
    if (ok && (s->tokens < 1 || s->tokens > room))
        ok = complain("the prompt has %zu tokens and the model's context is %" PRId64
                      ", so --tokens cannot be %" PRId64,
                      prompt.count, model->context, s->tokens);
    if (ok) {
        // Rounding the capacity up lets similar requests find the same compiled kernels.
        gpt2_cache cache =
            gpt2_cache_new(model, ((int64_t)prompt.count + s->tokens + 62) / 64 * 64);
        ok = generate(model, &cache, words, &prompt, s);
        gpt2_cache_free(&cache);
    }
    free(prompt.ids);
    return ok;
}

int main(int argc, char **argv) {
    (void)argc;
    settings s = {.tokens = 50, .top_k = 1, .temperature = 1};
    const char *operands[2], *profile = NULL;
    const option options[] = {
        {"tokens", "how many to generate at most (50)", .integer = &s.tokens},
        {"top-k", "sample among this many of the likeliest (1, which is greedy)",
         .integer = &s.top_k},
        {"temperature", "divides the logits before sampling (1)", .real = &s.temperature},
        {"seed", "of the sampling (0)", .integer = &s.seed},
        {"device", "cpu, cuda or cuda:N", .text = &s.device},
        {"weights", "a checkpoint to use in place of the folder's weights", .text = &s.weights},
        {"logits", "a .npy file for the logits of every step", .text = &s.logits_file},
        {"profile", "a file for a trace; also prints the slowest kernels", .text = &profile},
        {0},
    };
    read_arguments(argv, "gpt2-generate FOLDER PROMPT", operands, 2, options);
    s.folder = operands[0];
    s.prompt = operands[1];

    frit_scope scope = frit_scope_begin();
    frit_manual_seed((uint64_t)s.seed);
    if (profile)
        frit_profile_start();
    gpt2 model = {0};
    tokenizer *words = tokenizer_load(s.folder);
    bool ok = words && use_device(s.device) && gpt2_load(&model, s.folder, s.weights) &&
              run(&model, words, &s) && report_profile(profile);
    gpt2_free(&model);
    tokenizer_free(words);
    frit_scope_end(scope);
    return ok ? 0 : 1;
}
