// What names a device.
#pragma once

typedef struct device {
    enum { DEVICE_CPU, DEVICE_CUDA, DEVICE_REFERENCE } kind;
    int index; // of a GPU; otherwise 0
} device;
