// The C compiler and the dynamic loader: the CPU's toolchain, as runtime/device/backend.h describes
// one.
#pragma once

#include "runtime/device/backend.h"

digest compiler_identify(arena *a, const target *t);
void compiler_compile(arena *a, const target *t, build *builds, int count);
uint64_t compiler_maker(arena *a);
void *compiler_start(arena *a, const target *t, build *builds, int count, int processors);
bool compiler_finish(void *running, bool wait);

frit_status compiler_load(int index, const void *image, size_t bytes, void **module);
frit_status compiler_find(int index, void *module, const char *symbol, void **entry);
void compiler_unload(int index, void *module);
