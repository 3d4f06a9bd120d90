// Parsing and printing the names of devices.
#include "tensor/context/device.h"

#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static char default_name[32];

frit_status device_parse(const char *name, frit_device *result) {
    const char *digits = strncmp(name, "cuda:", 5) == 0 ? name + 5 : "";
    size_t length = strspn(digits, "0123456789");
    if (strcmp(name, "cpu") == 0)
        *result = (frit_device){FRIT_CPU, -1};
    else if (strcmp(name, "reference") == 0)
        *result = (frit_device){FRIT_REFERENCE, -1};
    else if (strcmp(name, "cuda") == 0)
        *result = (frit_device){FRIT_CUDA, -1};
    else if (length > 0 && length < 10 && !digits[length])
        *result = (frit_device){FRIT_CUDA, (int)strtol(digits, NULL, 10)};
    else
        return fail(FRIT_ERROR_DEVICE,
                    "no device \"%.64s\": expected cpu, cuda, cuda:N or reference", name);
    return FRIT_OK;
}

static void read_default_name(void) {
    const char *name = getenv("FRIT_DEVICE");
    (void)snprintf(default_name, sizeof default_name, "%s", name && *name ? name : "cpu");
}

frit_status device_default(frit_device *result) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, read_default_name);
    return device_parse(default_name, result);
}

frit_device device_to_public(device d) {
    if (d.kind == DEVICE_CUDA)
        return (frit_device){FRIT_CUDA, d.index};
    return (frit_device){d.kind == DEVICE_CPU ? FRIT_CPU : FRIT_REFERENCE, -1};
}

device_text device_label(device d) {
    device_text label;
    if (d.kind == DEVICE_CUDA)
        (void)snprintf(label.text, sizeof label.text, "cuda:%d", d.index);
    else
        (void)snprintf(label.text, sizeof label.text, d.kind == DEVICE_CPU ? "cpu" : "reference");
    return label;
}
