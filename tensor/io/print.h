// Text that goes out to the user.
#pragma once

#include "base/text.h"

// A copy for the user to free. Inside an operation.
char *text_for_user(const text *t);
