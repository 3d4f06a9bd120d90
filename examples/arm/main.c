// Uses the exported arm without frit: checks its Jacobian against differences of its poses, and
// times it. Built by compare.py, it does the same for CasADi's code, in alternating turns.
#define _POSIX_C_SOURCE 200809L
#include "arm.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

enum { JOINTS = 7, POSE = 6, COUNT = 1024, TURNS = 101 };

typedef struct results {
    double pose[COUNT][POSE], jacobian[COUNT][POSE][JOINTS];
} results;

static double angles[COUNT][JOINTS];
static char workspace[ARM_BATCH_WORKSPACE_BYTES];

static void one_at_a_time(results *r) {
    for (int i = 0; i < COUNT; i++)
        arm(angles[i], r->pose[i], r->jacobian[i][0], workspace);
}

static void in_a_batch(results *r) {
    arm_batch(COUNT, angles[0], r->pose[0], r->jacobian[0][0], workspace);
}

#ifdef WITH_CASADI
int peer(const double **in, double **out, long long *integers, double *reals, int memory);

static void by_casadi(results *r) {
    for (int i = 0; i < COUNT; i++)
        peer((const double *[]){angles[i]}, (double *[]){r->pose[i], r->jacobian[i][0]}, NULL, NULL,
             0);
}
#endif

static struct contender {
    const char *name;
    void (*run)(results *r);
    double seconds[TURNS];
} contenders[] = {
    {"frit, one at a time", one_at_a_time, {0}},
    {"frit, in a batch", in_a_batch, {0}},
#ifdef WITH_CASADI
    {"CasADi", by_casadi, {0}},
#endif
};
enum { CONTENDERS = sizeof contenders / sizeof *contenders };

static bool is_right(const results *r, int i) {
    const double step = 1e-6;
    double q[JOINTS], ahead[POSE], behind[POSE], unused[POSE * JOINTS];
    bool right = true;
    for (int j = 0; j < JOINTS; j++) {
        memcpy(q, angles[i], sizeof q);
        q[j] += step;
        arm(q, ahead, unused, workspace);
        q[j] -= 2 * step;
        arm(q, behind, unused, workspace);
        for (int k = 0; k < POSE; k++)
            right &= fabs((ahead[k] + behind[k]) / 2 - r->pose[i][k]) < 1e-10 &&
                     fabs((ahead[k] - behind[k]) / (2 * step) - r->jacobian[i][k][j]) < 1e-8;
    }
    return right;
}

static double now(void) {
    struct timespec t;
    clock_gettime(CLOCK_MONOTONIC, &t);
    return (double)t.tv_sec + (double)t.tv_nsec * 1e-9;
}

static int by_size(const void *a, const void *b) {
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

int main(void) {
    static results r;
    for (int i = 0; i < COUNT * JOINTS; i++)
        angles[i / JOINTS][i % JOINTS] = 3 * sin((double)i * i);
    for (const struct contender *c = contenders; c < contenders + CONTENDERS; c++) {
        memset(&r, 0, sizeof r);
        c->run(&r);
        for (int i = 0; i < COUNT; i++) {
            if (!is_right(&r, i)) {
                fprintf(stderr, "%s: example %d is wrong\n", c->name, i);
                return 1;
            }
        }
    }
    for (int turn = 0; turn < TURNS; turn++) {
        for (struct contender *c = contenders; c < contenders + CONTENDERS; c++) {
            double start = now();
            c->run(&r);
            c->seconds[turn] = now() - start;
        }
    }
    printf("A pose and its Jacobian, on one thread (median of %d turns of %d):\n", TURNS, COUNT);
    for (struct contender *c = contenders; c < contenders + CONTENDERS; c++) {
        qsort(c->seconds, TURNS, sizeof *c->seconds, by_size);
        printf("  %-20s %7.1f ns\n", c->name, c->seconds[TURNS / 2] / COUNT * 1e9);
    }
    return 0;
}
