// The exponential of a square matrix that is not empty. It is NaN if the norm is past 2^128.
#pragma once

#include "ir/graph/graph.h"

ref matrix_exponential(graph *g, ref a);
