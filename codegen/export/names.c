// The identifiers of an export. The function's name is refused if it could not compile or link;
// the names of arguments are the user's where they can be, and are mended where they cannot.
#include "base/integer.h"
#include "codegen/c/c.h"
#include "codegen/export/bundle.h"

#include <string.h>

enum { LONGEST_NAME = 128 };

// Keywords of C and C++, since the header serves both, and what compilers or the standard headers
// that come before it in a user's file may have defined.
static const char keywords[] =
    " alignas alignof and and_eq asm auto bitand bitor bool break case catch char char16_t"
    " char32_t char8_t class co_await co_return co_yield compl complex concept const const_cast"
    " consteval constexpr constinit continue decltype default delete do double dynamic_cast else"
    " enum EOF errno explicit export extern false float for friend goto I i386 if INFINITY"
    " inline int linux long max_align_t mutable namespace NAN new noexcept not not_eq NULL"
    " nullptr offsetof operator or or_eq private protected ptrdiff_t public register"
    " reinterpret_cast requires restrict return short signed SIZE_MAX size_t sizeof static"
    " static_assert static_cast stderr stdin stdout struct switch template this thread_local"
    " throw true try typedef typeid typename typeof union unix unsigned using virtual void"
    " volatile wchar_t while xor xor_eq ";

// Functions that compilers know by name, or that an export might take the place of when linked.
static const char library_functions[] =
    " abort abs acos acosh asin asinh atan atan2 atanh cabs calloc carg cbrt ceil close conj"
    " copysign cos cosh div erf erfc exit exp exp10 exp2 expm1 fabs finite floor fma fmax fmin"
    " fmod free frexp gamma hypot index isinf isnan j0 j1 jn ldexp lgamma log log10 log1p log2"
    " logb main malloc memcmp memcpy memmove memset modf nan nearbyint nextafter open pow printf"
    " puts qsort rand read realloc remainder rint round select signal sin sincos sinh sqrt std"
    " strcmp strlen tan tanh tgamma time trunc write y0 y1 yn ";

// NAME.h is on the include path, where it would hide these from the source and from the C library.
static const char system_headers[] = " features limits math omp stdbool stddef stdint stdio stdlib "
                                     "string ";

// What an entry point's own parameters and variables are called.
static const char entry_words[] =
    " frit_codes frit_extents"
    " arguments blocks count cursors example failed memory padded padded_at passes random "
    "scratch state status stream weights workspace ";

static bool is_listed(const char *list, const char *name, size_t length) {
    for (const char *at = list; at[1]; at = strchr(at + 1, ' '))
        if (strncmp(at + 1, name, length) == 0 && at[length + 1] == ' ')
            return true;
    return false;
}

static bool is_identifier(const char *name) {
    static const char word[] = "0123456789_abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ";
    size_t length = strspn(name, word);
    return length > 0 && length <= LONGEST_NAME && !name[length] && name[0] > '9';
}

static bool starts_with(const char *name, const char *start) {
    return strncmp(name, start, strlen(start)) == 0;
}

// Whether `name` is `start`, a number, and then one of the characters of `next` or its end.
static bool is_numbered(const char *name, const char *start, const char *next) {
    size_t digits = starts_with(name, start) ? strspn(name + strlen(start), "0123456789") : 0;
    return digits > 0 && strchr(next, name[strlen(start) + digits]);
}

// The types and limits of <stdint.h>, such as uint8_t and INT32_MAX.
static bool is_from_stdint(const char *name) {
    const char *ending = strrchr(name, '_');
    if (!ending)
        return false;
    if (starts_with(name, "int") || starts_with(name, "uint"))
        return strcmp(ending, "_t") == 0;
    return (starts_with(name, "INT") || starts_with(name, "UINT")) &&
           is_listed(" _MAX _MIN _WIDTH ", ending, strlen(ending));
}

// Whether the language, its headers or the generated source may have a meaning for `name`.
static bool is_reserved(const prelude *pieces, const char *name) {
    size_t length = strlen(name);
    const char *ending = strrchr(name, '_');
    if (ending && is_listed(" _avx512 _avx2 _neon ", ending, strlen(ending))) {
        char stem[LONGEST_NAME + 1] = {0};
        if (prelude_defines(pieces, memcpy(stem, name, (size_t)(ending - name))))
            return true;
    }
    return name[0] == '_' || is_listed(keywords, name, length) || starts_with(name, "omp_") ||
           starts_with(name, "frit_casadi_") || is_from_stdint(name) ||
           is_numbered(name, "kernel", "_") || is_numbered(name, "constant", "") ||
           is_numbered(name, "tile_", "x") || prelude_defines(pieces, name);
}

void bundle_check_name(const bundle *b) {
    const char *name = b->name;
    if (!is_identifier(name))
        arena_fail(b->arena, FRIT_ERROR_ARGUMENT,
                   "the name \"%.*s\" is not a C identifier of at most %d characters", LONGEST_NAME,
                   name, LONGEST_NAME);
    size_t length = strlen(name);
    if (is_listed(system_headers, name, length))
        arena_fail(b->arena, FRIT_ERROR_ARGUMENT,
                   "the name \"%s\" would hide the system's header <%s.h>", name, name);
    bool variant = strchr("fl", name[length - 1]) && is_listed(library_functions, name, length - 1);
    if (variant || is_listed(library_functions, name, length) ||
        is_reserved(c_export_prelude(b->arena), name))
        arena_fail(b->arena, FRIT_ERROR_ARGUMENT,
                   "the name \"%s\" already has a meaning in C or in the exported source", name);
}

static void name_argument(const bundle *b, const prelude *pieces, map *taken, port *s,
                          const char *role, int number) {
    const char *name = s->label;
    bool usable = is_identifier(name) && !is_reserved(pieces, name) &&
                  !starts_with(name, arena_printf(b->arena, "%s_", b->macro));
    if (!usable)
        name = arena_printf(b->arena, "%s%d", role, number);
    while (is_listed(entry_words, name, strlen(name)) || !add_word(b->arena, taken, name))
        name = arena_printf(b->arena, "%s_%d", name, number);
    s->name = name;
}

void bundle_name_ports(bundle *b) {
    const prelude *pieces = c_export_prelude(b->arena);
    map taken = {0};
    static const char *const functions[] = {"",        "_block", "_blocks",
                                            "_single", "_batch", "_quotient"};
    for (int i = 0; i < COUNT_OF(functions); i++) {
        const char *name = arena_printf(b->arena, "%s%s", b->name, functions[i]);
        add_word(b->arena, &taken, name);
        for (const edition *e = b->editions.at; e < &vec_last(&b->editions); e++)
            add_word(b->arena, &taken, arena_printf(b->arena, "%s%s", name, c_suffix(&e->target)));
    }
    for (int i = 0, constants = 0; i < b->param_count; i++) {
        if (b->params[i].kind == PORT_ARGUMENT)
            name_argument(b, pieces, &taken, &b->params[i], "input", i);
        else if (b->params[i].kind == PORT_SIZE)
            name_argument(b, pieces, &taken, &b->params[i], "size", (int)b->params[i].offset);
        else if (b->params[i].kind == PORT_CONSTANT)
            b->params[i].name = arena_printf(b->arena, "constant%d", constants++);
    }
    for (int i = 0; i < b->result_count; i++)
        name_argument(b, pieces, &taken, &b->results[i], "output", i);
}
