// The names of devices: as users give them, and as messages show them.
#pragma once

#include "runtime/device/device.h"

#include <frit/device.h>

static inline bool device_equal(device a, device b) {
    return a.kind == b.kind && a.index == b.index;
}
static inline bool device_is_host(device d) { return d.kind != DEVICE_CUDA; }
#define HOST ((device){DEVICE_CPU, 0})
// "cpu" or "cuda:1", by value so that it can be an argument.
typedef struct device_text {
    char text[24];
} device_text;
device_text device_label(device d);

frit_status device_parse(const char *name, frit_device *result);
// The device that FRIT_DEVICE named when it was first asked for.
frit_status device_default(frit_device *result);
frit_device device_to_public(device d);
