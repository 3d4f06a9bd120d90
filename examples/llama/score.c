// A model's perplexity on a text, by llama.cpp's method. The text is cut into pieces, and only the
// second half of each is scored, so that every token that counts has some context.
#include "model.h"
#include "support.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>

static bool compile_loss(const llama *m, int64_t length, frit_function **function) {
    frit_scope trace = frit_trace_begin();
    frit_named tokens = {"tokens", frit_input(frit_zeros(FRIT_DIMS(1, length), FRIT_I64))};
    frit_tensor states =
        llama_states(m, tokens.tensor, frit_arange_int(0, length, 1, FRIT_I64), NULL);
    int64_t first = length / 2, count = length - 1 - first;
    frit_tensor odds = frit_log_softmax(llama_logits(m, frit_narrow(states, 1, first, count)), 2);
    frit_tensor next = frit_unsqueeze(frit_narrow(tokens.tensor, 1, first + 1, count), 2);
    frit_named loss = {"loss",
                       frit_neg(frit_mean(frit_gather(odds, 2, next), FRIT_NO_DIMS, false))};
    bool ok = succeeded(frit_compile(&tokens, 1, &loss, 1, function));
    return succeeded(frit_scope_end(trace)) && ok;
}

static bool score(const llama *m, token_list *text, int64_t length, int64_t most_pieces) {
    if (length < 4 || length > m->context || length > (int64_t)text->count)
        return complain("--length must be at least 4, and at most the model's context of %" PRId64
                        " and the text's %zu tokens",
                        m->context, text->count);
    int64_t pieces = (int64_t)text->count / length;
    pieces = most_pieces && most_pieces < pieces ? most_pieces : pieces;
    frit_function *loss_of = NULL;
    bool ok = compile_loss(m, length, &loss_of);
    double total = 0, loss = 0;
    for (int64_t *ids = text->ids; ok && ids < text->ids + pieces * length; ids += length) {
        ids[0] = m->first_token == NO_TOKEN ? ids[0] : m->first_token;
        frit_scope scope = frit_scope_begin();
        frit_tensor tokens = frit_from_data(ids, FRIT_DIMS(1, length), FRIT_I64), result;
        ok = succeeded(frit_call(loss_of, &tokens, 1, &result, 1)) &&
             succeeded(frit_item(result, &loss));
        total += loss;
        frit_scope_end(scope);
    }
    if (ok)
        printf("perplexity %.4f over %" PRId64 " pieces\n", exp(total / (double)pieces), pieces);
    frit_function_free(loss_of);
    return ok;
}

int main(int argc, char **argv) {
    (void)argc;
    int64_t length = 512, pieces = 0, round = 0;
    const char *operands[2];
    const option options[] = {
        {"length", "the tokens in each piece (512)", .integer = &length},
        {"pieces", "the most pieces to score (0, which is all)", .integer = &pieces},
        {"round", "1 rounds activations to 8 bits for quantised weights", .integer = &round},
        {0},
    };
    read_arguments(argv, "llama-score FOLDER|FILE.gguf TEXT_FILE", operands, 2, options);

    frit_scope scope = frit_scope_begin();
    llama model = {0};
    token_list tokens = {0};
    char *text = read_text(operands[1]);
    bool ok = text && llama_load(&model, operands[0]);
    model.rounds_activations = round;
    if (ok && model.first_token != NO_TOKEN)
        token_list_add(&tokens, model.first_token);
    ok = ok && tokenizer_encode_plain(model.words, text, &tokens) &&
         score(&model, &tokens, length, pieces);
    free(tokens.ids);
    free(text);
    llama_free(&model);
    frit_scope_end(scope);
    return ok ? 0 : 1;
}
