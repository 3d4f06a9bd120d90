// Replaying nodes, graphs and functions.
#pragma once

#include "import/onnx/replay/step.h"

onnx_frame *frame_new(onnx_replay *r, const onnx_function *function, const onnx_step *caller);
// A step of no node, for making items between nodes.
static inline onnx_step frame_step(onnx_frame *f) { return (onnx_step){f->replay->arena, f}; }
const item *frame_item(onnx_frame *f, int slot);

// Fails once a call has taken too many.
void count_replayed(onnx_replay *r, int64_t count);
// Fills the slots of the node's outputs. A failure's message names the node.
void replay_node(onnx_frame *f, const onnx_node *n);
// The items of the outputs. Those of `g`'s inputs that are past `count` are absent.
const item **replay_graph(onnx_frame *f, const onnx_graph *g, const item *const *inputs, int count);
