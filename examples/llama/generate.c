// Chats with a model of Llama's family, or has it continue a text.
#define _POSIX_C_SOURCE 200809L
#include "chat.h"
#include "support.h"

#include <stdlib.h>
#include <string.h>

typedef struct settings {
    const char *system, *device, *logits_file, *profile;
    int64_t tokens, context, seed, chat, round;
    sampling sampling;
} settings;

// Without a `format`, each prompt starts a text of its own.
static bool answer(const llama *m, const chat_format *format, generator *g, bool first,
                   const char *prompt, const settings *s) {
    token_list tokens = {0};
    if (!format)
        generator_restart(g);
    if ((first || !format) && m->first_token != NO_TOKEN)
        token_list_add(&tokens, m->first_token);
    bool ok = format ? (!first || chat_open(m, format, s->system, &tokens)) &&
                           chat_ask(m, format, first, prompt, &tokens)
                     : tokenizer_encode(m->words, prompt, &tokens) && fputs(prompt, stdout) >= 0;
    ok = ok && generate(g, &tokens, s->tokens, s->logits_file);
    free(tokens.ids);
    return ok;
}

static bool answer_lines(const llama *m, const chat_format *format, generator *g,
                         const settings *s) {
    char *line = NULL;
    size_t room = 0;
    bool ok = true;
    for (bool first = true; ok && getline(&line, &room, stdin) >= 0;) {
        line[strcspn(line, "\r\n")] = '\0';
        ok = !*line || answer(m, format, g, first, line, s);
        first &= !*line;
    }
    free(line);
    return ok;
}

static bool run(llama *m, const char *prompt, const settings *s) {
    m->rounds_activations = s->round;
    const chat_format *format = s->chat ? chat_format_of(m) : NULL;
    if (s->chat && m->chat_template && !format)
        return complain("the model's chat template is neither ChatML nor Llama 3's: write the "
                        "turns out in the prompt, and pass --chat 0");
    if (s->tokens < 1 || s->context < 1)
        return complain("--tokens and --context must be at least 1");
    language_model model = {m,         llama_states, llama_logits,
                            m->layers, m->kv_heads,  m->head_width,
                            FRIT_F32,  m->words,     m->endings};
    generator *g =
        generator_new(&model, s->sampling, s->context < m->context ? s->context : m->context);
    bool ok = strcmp(prompt, "-") == 0 ? answer_lines(m, format, g, s)
                                       : answer(m, format, g, true, prompt, s);
    generator_free(g);
    return ok;
}

int main(int argc, char **argv) {
    (void)argc;
    settings s = {.tokens = 512, .context = 2048, .chat = 1, .sampling = {1, 1}};
    const char *operands[2];
    const option options[] = {
        {"tokens", "the most in each answer (512)", .integer = &s.tokens},
        {"context", "the most in the whole text, if the model allows (2048)",
         .integer = &s.context},
        {"chat", "0 continues the prompt as it is, without the chat template", .integer = &s.chat},
        {"system", "a system message in place of the template's", .text = &s.system},
        SAMPLING_OPTIONS(s.sampling, s.seed),
        {"round", "1 rounds activations to 8 bits for quantised weights", .integer = &s.round},
        {"device", "cpu, cuda or cuda:N", .text = &s.device},
        {"logits", "a .npy file for the logits of the last answer", .text = &s.logits_file},
        {"profile", "a file for a trace; also prints the slowest kernels", .text = &s.profile},
        {0},
    };
    read_arguments(argv, "llama-generate FOLDER|FILE.gguf PROMPT|-", operands, 2, options);

    frit_scope scope = frit_scope_begin();
    frit_manual_seed((uint64_t)s.seed);
    if (s.profile)
        frit_profile_start();
    llama model = {0};
    bool ok = use_device(s.device) && llama_load(&model, operands[0]) &&
              run(&model, operands[1], &s) && report_profile(s.profile);
    llama_free(&model);
    frit_scope_end(scope);
    return ok ? 0 : 1;
}
