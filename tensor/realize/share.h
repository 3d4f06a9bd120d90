// Lending the memory of a tensor to outside code, inside an operation.
#pragma once

#include "tensor/storage/storage.h"

// Shares the storage of `t`, until as many calls of tensor_unlend, and gives the address of its
// first element on its device.
void *tensor_lend(const tensor *t);
void tensor_unlend(const tensor *t);
