// What differs between processors in generated C: which prelude files come first, and the
// compiler's options.
#pragma once

#include "base/text.h"
#include "ir/target/target.h"

bool c_is_x86(const target *t);

// For a target other than the baseline: the macro that compilers define for its kind of processor,
// and the end of the names that are special to it, such as "_avx2".
const char *c_architecture(const target *t);
const char *c_suffix(const target *t);

// The options of gcc and clang that say how to compile a unit for `t`, ending in NULL. The caller
// adds those that say what to make of it, such as -shared and -fPIC.
const char *const *c_flags(const target *t);
// For source that is compiled without those: what lies between these two may use t's instructions.
void c_enable_features(text *out, const target *t);
void c_end_features(text *out, const target *t);

// The prelude's files for `t`, or with NULL for every processor, ending in NULL.
const char *const *c_prelude_files(const target *t, bool for_export);
// Those of an export that use no processor's own instructions.
extern const char *const c_common_files[];
