// Calls the exported controller with its weights in flash, and checks what it gives.
#include "board.h"
#include "control.h"
#include "expected.h"

__asm__(".pushsection .rodata\n.balign 8\nweights: .incbin \"control.weights\"\n.popsection");
extern const char weights[];

enum { ACTIONS = sizeof known_action / sizeof(float), GAINS = sizeof known_gain / sizeof(float) };

static char workspace[CONTROL_WORKSPACE_BYTES];
static float action[ACTIONS], gain[GAINS];
static int status;

static void step(void) { status = control(known_state, weights, action, gain, workspace); }

static bool agree(const float *found, const float *expected, int count) {
    bool all = true;
    for (int i = 0; i < count; i++)
        all &= __builtin_fabsf(found[i] - expected[i]) < 1e-5F;
    return all;
}

int main(void) {
    board_print_bytes("weights: ", CONTROL_WEIGHTS_BYTES);
    board_print_bytes("workspace: ", CONTROL_WORKSPACE_BYTES);
    board_print_bytes("stack: ", board_stack_use(step));
    bool right = control_check_weights(weights, CONTROL_WEIGHTS_BYTES) == 0 && status == 0 &&
                 agree(action, known_action, ACTIONS) && agree(gain, known_gain, GAINS);
    board_print(right ? "the results are the library's\n" : "the results are wrong\n");
    return !right;
}
