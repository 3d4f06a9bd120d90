// Fine-tuning GPT-2 on a text file. The forward pass, its gradient and AdamW are traced once into
// one compiled function, which updates the weights and moments in place on every call.
#include "checkpoint.h"
#include "support.h"
#include "vocabulary.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

typedef struct settings {
    const char *checkpoint, *device, *profile;
    int64_t steps, batch, length, save_every;
    double learning_rate, weight_decay;
} settings;

enum { WINDOW, STEP, INPUTS };

// A step's arguments. The window has one token more than the batch, since each predicts the next.
static void make_inputs(const token_list *text, const training *t, const settings *s,
                        frit_tensor inputs[INPUTS]) {
    frit_dims window = FRIT_DIMS(s->batch * s->length + 1);
    inputs[WINDOW] = frit_from_data(text->ids + t->cursor, window, FRIT_I64);
    inputs[STEP] = frit_full_int(FRIT_NO_DIMS, t->step + 1, FRIT_I64);
}

static frit_tensor loss_of(const gpt2 *model, frit_tensor window, const settings *s) {
    int64_t count = s->batch * s->length;
    frit_tensor tokens = frit_view(frit_narrow(window, 0, 0, count), FRIT_DIMS(s->batch, -1));
    frit_tensor states =
        gpt2_forward(model, tokens, frit_arange_int(0, s->length, 1, FRIT_I64), NULL);
    frit_tensor logits = gpt2_logits(model, frit_flatten(states, 0, 1));
    return frit_cross_entropy(logits, frit_narrow(window, 0, 1, count), NULL);
}

static bool compile_step(const training *t, const token_list *text, const settings *s,
                         frit_function **function) {
    const gpt2 *model = t->model;
    for (int i = 0; i < model->weight_count; i++)
        frit_requires_grad_(model->weights[i], true);
    frit_tensor examples[INPUTS];
    make_inputs(text, t, s, examples);

    frit_scope trace = frit_trace_begin();
    frit_named inputs[INPUTS] = {{"window", frit_input(examples[WINDOW])},
                                 {"step", frit_input(examples[STEP])}};
    frit_tensor loss = loss_of(model, inputs[WINDOW].tensor, s);
    frit_gradients *gradients;
    bool ok = succeeded(frit_backward(loss, NULL, &gradients));
    frit_adamw_options options = frit_adamw_defaults();
    options.weight_decay = s->weight_decay;
    for (int i = 0; ok && i < model->weight_count; i++)
        frit_adamw_(model->weights[i], frit_gradients_get(gradients, model->weights[i]),
                    t->exp_avg[i], t->exp_avg_sq[i], inputs[STEP].tensor,
                    frit_scalar(s->learning_rate), &options);
    frit_gradients_free(gradients);
    frit_named output = {"loss", frit_detach(loss)};
    ok = ok && succeeded(frit_compile(inputs, INPUTS, &output, 1, function));
    return succeeded(frit_scope_end(trace)) && ok;
}

// Starts the text over when too little of it is left for a batch.
static void wrap_cursor(training *t, const token_list *text, const settings *s) {
    if (t->cursor >= (int64_t)text->count - s->batch * s->length)
        t->cursor = 0;
}

static bool take_step(frit_function *function, training *t, const token_list *text,
                      const settings *s, double *loss) {
    frit_scope scope = frit_scope_begin();
    frit_tensor inputs[INPUTS], output;
    make_inputs(text, t, s, inputs);
    bool ok = succeeded(frit_call(function, inputs, INPUTS, &output, 1)) &&
              succeeded(frit_item(output, loss));
    frit_scope_end(scope);
    t->step++;
    t->cursor += s->batch * s->length;
    wrap_cursor(t, text, s);
    return ok;
}

static bool train(training *t, const token_list *text, const settings *s) {
    double started = seconds_now(), loss;
    frit_function *function = NULL;
    wrap_cursor(t, text, s);
    bool ok = compile_step(t, text, s, &function);
    if (s->profile)
        frit_profile_start();
    while (ok && t->step < s->steps) {
        ok = take_step(function, t, text, s, &loss);
        if (ok)
            printf("step %" PRId64 "  loss %.6f  %.3f s\n", t->step, loss, seconds_now() - started);
        fflush(stdout);
        if (ok && s->checkpoint && (t->step == s->steps || t->step % s->save_every == 0))
            ok = checkpoint_save(t, s->checkpoint);
        started = seconds_now();
    }
    frit_function_free(function);
    return ok && report_profile(s->profile);
}

static bool settings_fit(const settings *s, const gpt2 *model, const token_list *text) {
    if (s->batch < 1 || s->save_every < 1)
        return complain("--batch and --save-every must be at least 1");
    if (s->length < 1 || s->length > model->context)
        return complain("--length must be from 1 to %" PRId64, model->context);
    return ((int64_t)text->count - 1) / s->length >= s->batch ||
           complain("the text has %zu tokens, too few for a batch of %" PRId64 " x %" PRId64,
                    text->count, s->batch, s->length);
}

// Found out before training, so that no work is lost to a mistyped path.
static bool can_save(const char *file) {
    path folder = path_in(file[0] == '/' ? "" : ".", file);
    strrchr(folder.text, '/')[1] = '\0';
    if (access(folder.text, W_OK) != 0)
        return complain("cannot write %s: %s", file, strerror(errno));
    size_t length = strlen(file);
    if (length >= 4 && strcasecmp(file + length - 4, ".npy") == 0)
        return complain("%s: a .npy file cannot hold a checkpoint", file);
    return succeeded(frit_check_save_extension(file));
}

static bool run(gpt2 *model, const char *folder, const token_list *text, const settings *s) {
    if (s->checkpoint && !can_save(s->checkpoint))
        return false;
    bool resuming = s->checkpoint && access(s->checkpoint, F_OK) == 0;
    if (!use_device(s->device) || !gpt2_load(model, folder, resuming ? s->checkpoint : NULL) ||
        !settings_fit(s, model, text))
        return false;
    training t = training_new(model);
    bool ok = !resuming || checkpoint_load(&t, s->checkpoint);
    if (ok && resuming)
        printf("resuming after step %" PRId64 " of %" PRId64 "\n", t.step, s->steps);
    ok = ok && train(&t, text, s);
    training_free(&t);
    return ok;
}

int main(int argc, char **argv) {
    (void)argc;
    settings s = {.steps = 100,
                  .batch = 4,
                  .length = 128,
                  .save_every = 100,
                  .learning_rate = 1e-4,
                  .weight_decay = 0.01};
    const char *operands[2];
    const option options[] = {
        {"steps", "stop when this many have been taken in all (100)", .integer = &s.steps},
        {"batch", "sequences in a step (4)", .integer = &s.batch},
        {"length", "tokens in a sequence (128)", .integer = &s.length},
        {"learning-rate", "of AdamW (0.0001)", .real = &s.learning_rate},
        {"weight-decay", "of AdamW (0.01)", .real = &s.weight_decay},
        {"checkpoint", "a file to save to, and to resume from if it exists", .text = &s.checkpoint},
        {"save-every", "steps between checkpoints (100)", .integer = &s.save_every},
        {"device", "cpu, cuda or cuda:N", .text = &s.device},
        {"profile", "a file for a trace; also prints the slowest kernels", .text = &s.profile},
        {0},
    };
    read_arguments(argv, "gpt2-finetune FOLDER TEXT_FILE", operands, 2, options);

    frit_scope scope = frit_scope_begin();
    gpt2 model = {0};
    token_list text = {0};
    bool ok = tokenize_file(operands[0], operands[1], &text) && run(&model, operands[0], &text, &s);
    free(text.ids);
    gpt2_free(&model);
    frit_scope_end(scope);
    return ok ? 0 : 1;
}
