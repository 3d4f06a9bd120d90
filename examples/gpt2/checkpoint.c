// A checkpoint is a safetensors file. It has the weights under their published names, so that it
// loads as a model too, the moments under the same names with a prefix, and counts as metadata.
#include "checkpoint.h"

#include "support.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#define VERSION "1"

enum { KEYS = 3, GROUPS = 3 };
static const char *const keys[KEYS] = {"frit_gpt2_checkpoint", "step", "cursor"};
static const char *const prefixes[GROUPS] = {"", "exp_avg.", "exp_avg_sq."};

training training_new(gpt2 *model) {
    int count = model->weight_count;
    frit_tensor *moments = resize(NULL, 2 * (size_t)count, sizeof(frit_tensor));
    for (int i = 0; i < 2 * count; i++)
        moments[i] = frit_zeros_like(model->weights[i % count]);
    return (training){.model = model, .exp_avg = moments, .exp_avg_sq = moments + count};
}

void training_free(training *t) { free(t->exp_avg); }

static frit_tensor *group_of(const training *t, int group) {
    return (frit_tensor *[GROUPS]){t->model->weights, t->exp_avg, t->exp_avg_sq}[group];
}

static bool read_count(const frit_file *saved, const char *file, const char *key, int64_t *count) {
    const char *text = frit_file_metadata(saved, key);
    char *end = NULL;
    *count = text ? strtoll(text, &end, 10) : -1;
    return (*count >= 0 && end > text && !*end) || complain("%s has no valid %s", file, key);
}

static bool read_state(training *t, const frit_file *saved, const char *file) {
    const char *version = frit_file_metadata(saved, keys[0]);
    if (!version)
        return complain("%s is not a checkpoint of this program", file);
    if (strcmp(version, VERSION) != 0)
        return complain("%s is a checkpoint of version %s, not " VERSION, file, version);
    for (int group = 1; group < GROUPS; group++) {
        for (int i = 0; i < t->model->weight_count; i++) {
            frit_tensor *moment = &group_of(t, group)[i];
            weight_name name = gpt2_weight_name(prefixes[group], i);
            *moment = frit_file_expect(saved, name.text, frit_sizes(*moment));
            if (!succeeded(frit_check(*moment)))
                return false;
        }
    }
    return read_count(saved, file, keys[1], &t->step) &&
           read_count(saved, file, keys[2], &t->cursor);
}

bool checkpoint_load(training *t, const char *file) {
    frit_file *saved;
    bool ok = succeeded(frit_file_open(file, NULL, &saved)) && read_state(t, saved, file);
    frit_file_close(saved);
    return ok;
}

bool checkpoint_save(const training *t, const char *file) {
    int weights = t->model->weight_count, count = GROUPS * weights;
    weight_name *spelled = resize(NULL, (size_t)count, sizeof *spelled);
    frit_named *tensors = resize(NULL, (size_t)count, sizeof *tensors);
    for (int i = 0; i < count; i++) {
        spelled[i] = gpt2_weight_name(prefixes[i / weights], i % weights);
        tensors[i].name = spelled[i].text;
        tensors[i].tensor = group_of(t, i / weights)[i % weights];
    }
    char step[24], cursor[24];
    snprintf(step, sizeof step, "%" PRId64, t->step);
    snprintf(cursor, sizeof cursor, "%" PRId64, t->cursor);
    const char *values[KEYS] = {VERSION, step, cursor};
    frit_save_options options = {
        .metadata_keys = keys, .metadata_values = values, .metadata_count = KEYS};
    bool ok = succeeded(frit_save(file, tensors, count, &options));
    free(tensors);
    free(spelled);
    return ok;
}
