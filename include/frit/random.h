// Random numbers, computed inside kernels. A draw depends only on the seed, a counter that is taken
// when it is recorded, and the element's position, so it is the same whenever it is realized.
// C leaves the order of a call's arguments open: make two draws in two statements.
#ifndef FRIT_RANDOM_H
#define FRIT_RANDOM_H

#include <frit/tensor.h>

/// Sets the seed and restarts the counter.
FRIT_API void frit_manual_seed(uint64_t seed);
/// The seed and the counter, as an i64[2] that can be saved with a checkpoint. An error in a trace.
FRIT_API frit_tensor frit_get_rng_state(void);
/// Makes the next draws those that followed frit_get_rng_state(). An error in a trace.
FRIT_API frit_status frit_set_rng_state(frit_tensor state);

/// Floats spread evenly over [0, 1).
FRIT_API frit_tensor frit_rand(frit_dims shape, frit_dtype dtype);
/// Floats from the normal distribution with mean 0 and variance 1.
FRIT_API frit_tensor frit_randn(frit_dims shape, frit_dtype dtype);
/// Whole numbers spread evenly over [low, high).
FRIT_API frit_tensor frit_randint(int64_t low, int64_t high, frit_dims shape, frit_dtype dtype);
/// The numbers from 0 to n - 1 in random order.
FRIT_API frit_tensor frit_randperm(int64_t n, frit_dtype dtype);

/// frit_rand() with x's shape, dtype and device.
FRIT_API frit_tensor frit_rand_like(frit_tensor x);
/// frit_randn() with x's shape, dtype and device.
FRIT_API frit_tensor frit_randn_like(frit_tensor x);
/// Fills x with floats spread evenly over [low, high), and returns it.
FRIT_API frit_tensor frit_uniform_(frit_tensor x, double low, double high);
/// Fills x from a normal distribution, and returns it.
FRIT_API frit_tensor frit_normal_(frit_tensor x, double mean, double std);
/// Fills x with waiting times for events that come at `rate`, and returns it.
FRIT_API frit_tensor frit_exponential_(frit_tensor x, double rate);
/// Fills x from a Cauchy distribution, and returns it.
FRIT_API frit_tensor frit_cauchy_(frit_tensor x, double median, double sigma);
/// Fills x with numbers whose logarithms are normal, and returns it.
FRIT_API frit_tensor frit_log_normal_(frit_tensor x, double mean, double std);
/// Fills x with the number of trials up to a first success of probability `p`, and returns it.
FRIT_API frit_tensor frit_geometric_(frit_tensor x, double p);

/// 1 with the probability in each element, else 0, in its dtype. One that is not from 0 to 1
/// is FRIT_ERROR_INDEX, when the result is computed.
FRIT_API frit_tensor frit_bernoulli(frit_tensor probabilities);
/// `samples` i64 positions drawn from the vector `weights`, or from each row of that matrix.
/// Weights that are negative, not finite or all zero are an error, so outside a trace they are
/// read.
FRIT_API frit_tensor frit_multinomial(frit_tensor weights, int64_t samples, bool replacement);

#endif
