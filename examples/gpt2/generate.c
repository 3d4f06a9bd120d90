// Has GPT-2 continue a text.
#include "generation.h"
#include "model.h"
#include "support.h"
#include "vocabulary.h"

#include <inttypes.h>
#include <stdlib.h>

typedef struct settings {
    const char *folder, *prompt, *weights, *device, *logits_file;
    int64_t tokens, seed;
    sampling sampling;
} settings;

static bool run(const gpt2 *m, const tokenizer *words, const settings *s) {
    token_list prompt = {0};
    bool ok = tokenizer_encode(words, *s->prompt ? s->prompt : GPT2_END_OF_TEXT, &prompt);
    int64_t room = m->context - (int64_t)prompt.count + 1;
    if (ok && (s->tokens < 1 || s->tokens > room))
        ok = complain("the prompt has %zu tokens and the model's context is %" PRId64
                      ", so --tokens cannot be %" PRId64,
                      prompt.count, m->context, s->tokens);
    if (ok) {
        int64_t ending = tokenizer_special(words, GPT2_END_OF_TEXT);
        language_model model = {m,
                                gpt2_forward,
                                gpt2_logits,
                                m->layers,
                                m->heads,
                                m->width / m->heads,
                                frit_dtype_of(m->weights[0]),
                                words,
                                {&ending, 1}};
        generator *g = generator_new(&model, s->sampling, m->context);
        fputs(s->prompt, stdout);
        ok = generate(g, &prompt, s->tokens, s->logits_file);
        generator_free(g);
    }
    free(prompt.ids);
    return ok;
}

int main(int argc, char **argv) {
    (void)argc;
    settings s = {.tokens = 50, .sampling = {1, 1}};
    const char *operands[2], *profile = NULL;
    const option options[] = {
        {"tokens", "how many to generate at most (50)", .integer = &s.tokens},
        SAMPLING_OPTIONS(s.sampling, s.seed),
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
    tokenizer *words = tokenizer_from_gpt2(s.folder);
    bool ok = words && use_device(s.device) && gpt2_load(&model, s.folder, s.weights) &&
              run(&model, words, &s) && report_profile(profile);
    gpt2_free(&model);
    tokenizer_free(words);
    frit_scope_end(scope);
    return ok ? 0 : 1;
}
