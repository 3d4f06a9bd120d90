// The processor that a kernel is being written for, and the kernel so far.
#pragma once

#include "ir/loop/body.h"
#include "ir/target/cpu_tuning.h"
#include "ir/target/target.h"
#include "passes/stage/stage.h"

// What every part of a kernel's schedule shares.
typedef struct machine {
    pool *pool;
    body *body;
    const target *target;
    int lanes;
    bool general; // see general.h
} machine;

// A nest's variables have the numbers of its stages'. Loops around them use these.
enum {
    VAR_ORIGIN = MAX_STAGE_VARS, // plus a variable's number: where its tile or block starts
    VAR_TASK = VAR_ORIGIN + MAX_STAGE_VARS,
    VAR_ROWS,
    VAR_COLUMNS,
    VAR_SUM_BLOCK, // plus the level of a sum's blocks
};
