// Everything that fine-tuning needs in order to go on, and its form in a file.
#pragma once

#include "model.h"

typedef struct training {
    gpt2 *model;
    frit_tensor *exp_avg, *exp_avg_sq; // AdamW's moments, one for each weight
    int64_t step;                      // how many have been taken
    int64_t cursor;                    // the token at which the next batch starts
} training;

// The state before the first step. Free it with training_free().
training training_new(gpt2 *model);
void training_free(training *t);

// These two complain and return false if they fail. The weights of a checkpoint are read by
// gpt2_load(), and the rest here.
bool checkpoint_load(training *t, const char *file);
bool checkpoint_save(const training *t, const char *file);
