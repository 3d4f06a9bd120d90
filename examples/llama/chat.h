// A conversation as the tokens that a model was tuned on.
#pragma once

#include "model.h"

typedef struct chat_format chat_format;

// The format that the model's template describes, or NULL if it has none that is known here. The
// token that ends a turn joins the model's endings.
const chat_format *chat_format_of(llama *model);

// These two add to `tokens`, or complain and return false. A `system` message of NULL is the
// template's own, if it has one.
bool chat_open(const llama *model, const chat_format *format, const char *system,
               token_list *tokens);
// Adds the user's turn and starts the model's. Unless it is the `first`, it ends the last one too.
bool chat_ask(const llama *model, const chat_format *format, bool first, const char *message,
              token_list *tokens);
