// A chat template is a program in Jinja. This file does not run it, but knows the two formats that
// most of them write, by their special tokens. A message is always plain text, so nothing in it can
// end a turn.
#include "chat.h"

#include "support.h"

#include <stdlib.h>
#include <string.h>

// A turn is: opening, role, after_role if any, gap, message, closing, trailer.
struct chat_format {
    const char *opening, *after_role, *gap, *closing, *trailer;
};

static const chat_format formats[] = {
    {"<|im_start|>", NULL, "\n", "<|im_end|>", "\n"},                       // ChatML
    {"<|start_header_id|>", "<|end_header_id|>", "\n\n", "<|eot_id|>", ""}, // Llama 3
};

const chat_format *chat_format_of(llama *m) {
    for (const chat_format *f = formats; f < formats + sizeof formats / sizeof *f; f++) {
        if (m->chat_template && strstr(m->chat_template, f->opening) &&
            tokenizer_special(m->words, f->closing) != NO_TOKEN) {
            token_list_add(&m->endings, tokenizer_special(m->words, f->closing));
            return f;
        }
    }
    return NULL;
}

// What lies between two special tokens is encoded in one piece, since merges may span its parts.
static bool start_turn(const llama *m, const chat_format *f, const char *role, const char *message,
                       token_list *tokens) {
    size_t size = strlen(role) + strlen(f->gap) + strlen(message) + 1;
    char *text = resize(NULL, size, 1);
    snprintf(text, size, "%s%s%s", f->after_role ? "" : role, f->gap, message);
    bool ok = tokenizer_encode(m->words, f->opening, tokens) &&
              (!f->after_role || (tokenizer_encode(m->words, role, tokens) &&
                                  tokenizer_encode(m->words, f->after_role, tokens))) &&
              tokenizer_encode_plain(m->words, text, tokens);
    free(text);
    return ok;
}

static bool end_turn(const llama *m, const chat_format *f, token_list *tokens) {
    return tokenizer_encode(m->words, f->closing, tokens) &&
           tokenizer_encode(m->words, f->trailer, tokens);
}

// The message of a system turn that the template spells out in one string, to free(), or NULL.
static char *own_system_message(const char *template, const chat_format *f) {
    for (const char *at = template; (at = strstr(at, f->opening));) {
        at += strlen(f->opening);
        const char *end = strstr(at, f->closing);
        size_t skipped = strncmp(at, "system\n", 7) == 0    ? 7
                         : strncmp(at, "system\\n", 8) == 0 ? 8
                                                            : 0;
        if (skipped && end && at + skipped + strcspn(at + skipped, "'\"{\\") >= end) {
            char *message = copy_text(at + skipped);
            message[end - at - (ptrdiff_t)skipped] = '\0';
            return message;
        }
    }
    return NULL;
}

bool chat_open(const llama *m, const chat_format *f, const char *system, token_list *tokens) {
    char *message = system ? copy_text(system) : own_system_message(m->chat_template, f);
    bool ok = !message || (start_turn(m, f, "system", message, tokens) && end_turn(m, f, tokens));
    free(message);
    return ok;
}

bool chat_ask(const llama *m, const chat_format *f, bool first, const char *message,
              token_list *tokens) {
    return (first || end_turn(m, f, tokens)) && start_turn(m, f, "user", message, tokens) &&
           end_turn(m, f, tokens) && start_turn(m, f, "assistant", "", tokens);
}
