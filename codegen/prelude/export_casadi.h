// CasADi's interface for external functions. Each function is a table of its arguments and results.
// A call gathers the arguments into one vector, runs the routines that the wanted results come
// from, and deals out what those give.

typedef int frit_casadi_routine(const double *point, const double *seeds, double *values,
                                void *workspace);

struct frit_casadi_port {
    const char *name;
    const long long *pattern;     // rows, columns, and then compressed columns, or 1 if it is dense
    long long count;              // of the entries that it stores
    long long start;              // in the gathered arguments, or in the routine's values
    frit_casadi_routine *routine; // of a result
    const int *places;            // if the entries are not in order from `start`
};

struct frit_casadi_function {
    const struct frit_casadi_port *in, *out;
    long long in_count, out_count;
    long long seeds_at, values_at, workspace_at, work; // in doubles
};

// A null argument is zeros, and a null result is not wanted.
static int frit_casadi_call(const struct frit_casadi_function *f, const double **arg, double **res,
                            double *work) {
    for (long long i = 0; i < f->in_count; i++) {
        size_t bytes = (size_t)f->in[i].count * sizeof *work;
        if (arg[i])
            __builtin_memcpy(work + f->in[i].start, arg[i], bytes);
        else
            __builtin_memset(work + f->in[i].start, 0, bytes);
    }
    double *values = work + f->values_at;
    for (size_t r = 0; r < sizeof frit_casadi_routines / sizeof *frit_casadi_routines; r++) {
        int has_run = 0;
        for (long long i = 0; i < f->out_count; i++) {
            const struct frit_casadi_port *port = &f->out[i];
            if (!res[i] || !port->count || port->routine != frit_casadi_routines[r])
                continue;
            int status =
                has_run++ ? 0
                          : port->routine(work, work + f->seeds_at, values, work + f->workspace_at);
            if (status)
                return status;
            if (!port->places)
                __builtin_memcpy(res[i], values + port->start, (size_t)port->count * sizeof *work);
            for (long long k = 0; port->places && k < port->count; k++)
                res[i][k] = values[port->places[k]];
        }
    }
    return 0;
}

#define FRIT_CASADI_PORTS(symbol, f, side)                                                         \
    long long symbol##_n_##side(void) { return (f).side##_count; }                                 \
    const char *symbol##_name_##side(long long i) {                                                \
        return i >= 0 && i < (f).side##_count ? (f).side[i].name : 0;                              \
    }                                                                                              \
    const long long *symbol##_sparsity_##side(long long i) {                                       \
        return i >= 0 && i < (f).side##_count ? (f).side[i].pattern : 0;                           \
    }

#define FRIT_CASADI_FUNCTION(symbol, f)                                                            \
    FRIT_CASADI_PORTS(symbol, f, in)                                                               \
    FRIT_CASADI_PORTS(symbol, f, out)                                                              \
    int symbol##_work(long long *arg, long long *res, long long *iw, long long *w) {               \
        long long *wanted[] = {arg, res, iw, w};                                                   \
        long long sizes[] = {(f).in_count, (f).out_count, 0, (f).work};                            \
        for (int i = 0; i < 4; i++)                                                                \
            if (wanted[i])                                                                         \
                *wanted[i] = sizes[i];                                                             \
        return 0;                                                                                  \
    }                                                                                              \
    int symbol(const double **arg, double **res, long long *iw, double *w, int mem) {              \
        (void)iw;                                                                                  \
        (void)mem;                                                                                 \
        return frit_casadi_call(&(f), arg, res, w);                                                \
    }
