// A picture of a fit.
#pragma once

#include <stdbool.h>

// Writes pendulum.svg in `directory`, from `count` angles of each kind that lie `dt` seconds apart.
// If that fails, it prints why.
bool plot_fit(const char *directory, const double *observed, const double *guessed,
              const double *fitted, int count, double dt);
