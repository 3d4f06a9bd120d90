// The public calls that choose a thread's device.
#include "tensor/frame/operation.h"

frit_status frit_device_parse(const char *name, frit_device *result) {
    STATUS_OPERATION();
    REQUIRE(name && result, "the name and the result must not be NULL");
    require_ok(device_parse(name, result));
    return FRIT_OK;
}

static frit_device unusable_default(void) {
    frit_device named = {FRIT_CPU, -1};
    failure_status();
    device_default(&named);
    return named;
}

frit_device frit_get_device(void) {
    OPERATION_OR(unusable_default());
    return device_to_public(current_device());
}

frit_status frit_set_device(frit_device d) {
    STATUS_OPERATION();
    modes *m = &this_thread()->modes;
    m->device = device_from_public(d);
    m->has_device = true;
    return FRIT_OK;
}
