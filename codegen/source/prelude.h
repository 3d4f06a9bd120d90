// Fixed text that generated code calls, for any target. It is kept as real source files under
// codegen/prelude/, which the build embeds. A translation unit gets only the pieces that it names,
// because compile time grows with every function, used or not.
//
// A piece is one top-level declaration or #define, with the comment directly above it. Its name is
// the identifier before its first `(`, `[`, `=`, `;` or `{`, not counting __attribute__((...)) and
// template <...>. An #if around the choices of one #define is a piece too.
//
// A name may end in a pattern. Code that says `exp_f32x8` finds the first of `exp_f32x8`,
// `exp_f32xN`, `exp_FxN` and `exp_TxN`; code that says `max_i32` finds `max_i32` or `max_T`. In a
// piece found by pattern, these stand for what was matched, alone or as the last part of an
// identifier:
//     N, xN    the lane count
//     T, TxN   the element type, one of i8 u8 i16 u16 i32 u32 i64 u64 f16 bf16 f32 f64
//     F, FxN   the same, in a name that matches only f32 and f64
//     I, IxN   the signed integer as wide as T, which is also its mask
//     U, UxN   the unsigned one
//     xH, xD   half and double the lane count, as in TxH
//     EACH(e)  e for each lane, between commas, with LANE as the lane's number
#pragma once

#include "base/map.h"
#include "base/text.h"

// The text of codegen/prelude/NAME, or NULL.
const char *prelude_file(const char *name);

// Appends the pieces that `code` needs, each after those that it needs in turn. `files` ends in
// NULL, and the first file that has a name supplies every piece of that name.
void prelude_print(text *out, const char *const *files, const char *code);

// A unit may hold code for several processors, whose pieces have the same names. Those that are
// the same for all go to `out`, once.
typedef struct common_pieces {
    text *out;
    const char *const *files; // that have such pieces, ending in NULL
    map printed;
} common_pieces;

// Appends the other pieces that `code` needs, and then `code`. Their names, and any words that are
// in `own` at first, get `suffix` after them.
void prelude_print_variant(text *out, common_pieces *common, const char *const *files,
                           const char *code, map *own, const char *suffix);

// The pieces of some files, by name.
typedef struct prelude prelude;
const prelude *prelude_index(arena *a, const char *const *files);
bool prelude_defines(const prelude *pieces, const char *name);

// Adds to a set of identifiers, and returns whether the word is new.
bool add_word(arena *a, map *words, const char *word);
