// Exports the kinematics of a seven-joint arm: from the joints' angles to the position of the tool
// and the direction it points in, with the Jacobian of those six numbers.
#include <frit/frit.h>
#include <stdio.h>

// Denavit-Hartenberg parameters. Each joint turns about z; then the next frame is `offset` along z
// and `length` along x, twisted about x by a quarter turn, one way or the other, or not at all.
static const struct joint {
    double offset, length;
    int twist;
} joints[] = {{0.34, 0, -1}, {0, 0, 1},    {0.32, 0.08, 1}, {0, -0.08, -1},
              {0.38, 0, 1},  {0, 0.09, 1}, {0.11, 0, 0}};
enum { JOINTS = sizeof joints / sizeof *joints };

typedef struct frame {
    frit_tensor x, y, z, origin;
} frame;

static frit_tensor vector(double x, double y, double z) {
    frit_tensor parts[] = {frit_full(FRIT_DIMS(1), x, FRIT_F64),
                           frit_full(FRIT_DIMS(1), y, FRIT_F64),
                           frit_full(FRIT_DIMS(1), z, FRIT_F64)};
    return frit_cat(parts, 3, 0);
}

static frit_tensor moved(frit_tensor point, frit_tensor axis, double distance) {
    return distance == 0 ? point : frit_add(point, frit_mul(axis, frit_scalar(distance)));
}

static frame next_frame(frame f, const struct joint *j, frit_tensor cosine, frit_tensor sine) {
    frit_tensor x = frit_add(frit_mul(f.x, cosine), frit_mul(f.y, sine));
    frit_tensor y = frit_sub(frit_mul(f.y, cosine), frit_mul(f.x, sine));
    frit_tensor origin = moved(moved(f.origin, f.z, j->offset), x, j->length);
    if (j->twist == 0)
        return (frame){x, y, f.z, origin};
    return j->twist > 0 ? (frame){x, f.z, frit_neg(y), origin}
                        : (frame){x, frit_neg(f.z), y, origin};
}

static frit_tensor tool_pose(frit_tensor angles) {
    frit_tensor cosines = frit_cos(angles), sines = frit_sin(angles);
    frame f = {vector(1, 0, 0), vector(0, 1, 0), vector(0, 0, 1), vector(0, 0, 0)};
    for (int i = 0; i < JOINTS; i++)
        f = next_frame(f, &joints[i], frit_select(cosines, 0, i), frit_select(sines, 0, i));
    return frit_cat((frit_tensor[]){f.origin, f.z}, 2, 0);
}

int main(int argc, char **argv) {
    if (argc != 2 && argc != 3) {
        fprintf(stderr, "usage: %s DIRECTORY [TARGET]\n", argv[0]);
        return 2;
    }
    frit_scope trace = frit_trace_begin();
    frit_named angles = {"angles", frit_input(frit_zeros(FRIT_DIMS(JOINTS), FRIT_F64))};
    frit_named outputs[] = {{"pose", tool_pose(angles.tensor)}, {"jacobian", FRIT_UNDEFINED}};
    frit_jacfwd(&outputs[0].tensor, 1, &angles.tensor, 1, &outputs[1].tensor);
    frit_function *function = NULL;
    frit_status status = frit_compile(&angles, 1, outputs, 2, &function);
    if (status == FRIT_OK)
        status = frit_export(function, "arm", argv[1],
                             &(frit_export_options){.target = argv[2], .batch = true});
    if (status != FRIT_OK)
        fprintf(stderr, "%s\n", frit_last_error());
    frit_function_free(function);
    frit_scope_end(trace);
    return status != FRIT_OK;
}
