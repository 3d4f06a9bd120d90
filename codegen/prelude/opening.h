// A product is rounded before it is added, except where the source says fma, whatever the flags.
#if defined(__clang__) && defined(__FAST_MATH__)
#error "This file relies on exact IEEE arithmetic: build it with -fno-fast-math."
#elif defined(__clang__)
#pragma STDC FP_CONTRACT OFF
#else
#pragma GCC optimize("no-fast-math", "fp-contract=off")
#endif
