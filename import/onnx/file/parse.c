// One function for each message of onnx.proto. A field that frit has no use for is skipped.
#include "import/onnx/file/parse.h"

#include "base/text.h"

#include <string.h>

typedef struct parser {
    arena *arena;
    const model_folder *folder;
    int depth;
} parser;

static void parse_graph(parser *p, wire message, onnx_graph *g);

static void nest(parser *p) {
    if (++p->depth > DEEPEST_NESTING)
        arena_fail(p->arena, FRIT_ERROR_LIMIT, "the model nests more than %d deep",
                   DEEPEST_NESTING);
}

static bool is_standard(const char *domain) { return !*domain || strcmp(domain, "ai.onnx") == 0; }

static const char *full_type(arena *a, const char *domain, const char *name) {
    return is_standard(domain) ? name : arena_printf(a, "%s.%s", domain, name);
}

// Types.

static void parse_shape(parser *p, wire message, frit_onnx_port *port) {
    port->has_shape = true;
    for (wire_field dim; wire_next(&message, &dim);) {
        if (dim.number != 1)
            continue;
        if (port->shape.count == FRIT_MAX_RANK)
            arena_fail(p->arena, FRIT_ERROR_LIMIT, "a tensor has more than %d dimensions",
                       FRIT_MAX_RANK);
        int axis = port->shape.count++;
        port->shape.at[axis] = -1;
        wire fields = wire_bytes(&dim);
        for (wire_field f; wire_next(&fields, &f);) {
            if (f.number == 1 && wire_int(&f) >= 0 && wire_int(&f) <= (int64_t)1 << 55)
                port->shape.at[axis] = wire_int(&f);
            else if (f.number == 2 && wire_length(wire_bytes(&f)))
                port->dim_names[axis] = wire_string(&f);
        }
    }
}

static void parse_tensor_type(parser *p, wire message, onnx_port *port) {
    for (wire_field f; wire_next(&message, &f);) {
        if (f.number == 1)
            port->type = checked_element(p->arena, wire_int(&f));
        else if (f.number == 2)
            parse_shape(p, wire_bytes(&f), &port->shown);
    }
    port->shown.element = port->type ? element_forms[port->type].name : NULL;
    port->shown.dtype = element_forms[port->type].dtype;
    if (port->type && !element_forms[port->type].bits)
        port->unsupported = port->shown.element;
}

static void parse_type(parser *p, wire message, onnx_port *port) {
    nest(p);
    for (wire_field f; wire_next(&message, &f);) {
        if (f.number == 1) {
            parse_tensor_type(p, wire_bytes(&f), port);
        } else if (f.number == 4 || f.number == 9) {
            port->unsupported = port->shown.is_sequence ? "nested sequence" : port->unsupported;
            *(f.number == 4 ? &port->shown.is_sequence : &port->shown.is_optional) = true;
            wire fields = wire_bytes(&f);
            for (wire_field inner; wire_next(&fields, &inner);)
                if (inner.number == 1)
                    parse_type(p, wire_bytes(&inner), port);
        } else if (f.number == 5 || f.number == 7 || f.number == 8) {
            port->unsupported = f.number == 5 ? "map" : f.number == 7 ? "opaque" : "sparse tensor";
        }
    }
    p->depth--;
}

static onnx_port parse_port(parser *p, wire message) {
    onnx_port port = {{""}};
    for (wire_field f; wire_next(&message, &f);) {
        if (f.number == 1)
            port.shown.name = wire_string(&f);
        else if (f.number == 2)
            parse_type(p, wire_bytes(&f), &port);
    }
    return port;
}

// Nodes.

static onnx_attribute parse_attribute(parser *p, wire message) {
    arena *a = p->arena;
    onnx_attribute made = {""};
    int64_vec floats = {0};
    int64_t kind = 0;
    for (wire_field f; wire_next(&message, &f);) {
        switch (f.number) {
        case 1: made.name = wire_string(&f); break;
        case 2:
        case 7: wire_repeated(a, &f, WIRE_FIXED32, &floats); break;
        case 3:
        case 8: wire_repeated(a, &f, WIRE_VARINT, &made.ints); break;
        case 4:
        case 9: // These are bytes, which only operators that frit lacks fill with more than text.
            vec_push(a, &made.strings,
                     memchr(wire_bytes(&f).at, 0, wire_length(f.bytes)) ? "" : wire_string(&f));
            break;
        case 5: made.tensor = constant_parse(wire_bytes(&f), p->folder, false); break;
        case 6: parse_graph(p, wire_bytes(&f), made.graph = NEW(a, onnx_graph)); break;
        case 20: kind = wire_int(&f); break;
        case 21: made.reference = wire_length(wire_bytes(&f)) ? wire_string(&f) : NULL; break;
        case 22: made.tensor = constant_parse_sparse(wire_bytes(&f), p->folder, false); break;
        default: break;
        }
    }
    // A writer that follows proto3 leaves out a zero.
    if (kind == 1 && !floats.count)
        vec_push(a, &floats, 0);
    if (kind == 2 && !made.ints.count)
        vec_push(a, &made.ints, 0);
    vec_each (bits, &floats)
        vec_push(a, &made.reals, float_from_bits((uint64_t)*bits));
    return made;
}

// A Constant node with a tensor is the same as an initialiser that is no weight.
static void add_node(parser *p, onnx_graph *g, wire message) {
    arena *a = p->arena;
    onnx_node *n = NEW(a, onnx_node);
    const char *domain = n->name = n->type = n->overload = "";
    for (wire_field f; wire_next(&message, &f);) {
        switch (f.number) {
        case 1: vec_push(a, &n->input_names, wire_string(&f)); break;
        case 2: vec_push(a, &n->output_names, wire_string(&f)); break;
        case 3: n->name = wire_string(&f); break;
        case 4: n->type = wire_string(&f); break;
        case 5: vec_push(a, &n->attributes, parse_attribute(p, wire_bytes(&f))); break;
        case 7: domain = wire_string(&f); break;
        case 8: n->overload = wire_string(&f); break;
        default: break;
        }
    }
    n->type = full_type(a, domain, n->type);
    if (!*n->name && n->output_names.count)
        n->name = n->output_names.at[0];
    onnx_constant *held = n->attributes.count == 1 ? n->attributes.at[0].tensor : NULL;
    if (held && n->output_names.count == 1 && strcmp(n->type, "Constant") == 0) {
        held->name = n->output_names.at[0];
        vec_push(a, &g->constants, held);
    } else {
        vec_push(a, &g->nodes, n);
    }
}

static void parse_graph(parser *p, wire message, onnx_graph *g) {
    arena *a = p->arena;
    nest(p);
    for (wire_field f; wire_next(&message, &f);) {
        switch (f.number) {
        case 1: add_node(p, g, wire_bytes(&f)); break;
        case 5: vec_push(a, &g->constants, constant_parse(wire_bytes(&f), p->folder, true)); break;
        case 11: vec_push(a, &g->inputs, parse_port(p, wire_bytes(&f))); break;
        case 12: vec_push(a, &g->outputs, parse_port(p, wire_bytes(&f))); break;
        case 15:
            vec_push(a, &g->constants, constant_parse_sparse(wire_bytes(&f), p->folder, true));
            break;
        default: break;
        }
    }
    p->depth--;
}

// Functions and models.

static void parse_opset(parser *p, wire message, onnx_function *function) {
    const char *domain = "";
    int64_t version = 0;
    for (wire_field f; wire_next(&message, &f);) {
        if (f.number == 1)
            domain = wire_string(&f);
        else if (f.number == 2)
            version = wire_int(&f);
    }
    if (is_standard(domain) && (version < 1 || version > NEWEST_OPSET))
        MALFORMED_MODEL(p->arena, "the model uses opset %lld, and the newest that frit knows is %d",
                        (long long)version, NEWEST_OPSET);
    function->opset = is_standard(domain) ? (int)version : function->opset;
}

static onnx_function *parse_function(parser *p, wire message) {
    arena *a = p->arena;
    onnx_function *made = NEW(a, onnx_function);
    onnx_graph *g = &made->graph;
    const char *domain = made->type = made->overload = "";
    for (wire_field f; wire_next(&message, &f);) {
        switch (f.number) {
        case 1: made->type = wire_string(&f); break;
        case 4: vec_push(a, &g->inputs, (onnx_port){{wire_string(&f)}}); break;
        case 5: vec_push(a, &g->outputs, (onnx_port){{wire_string(&f)}}); break;
        case 7: add_node(p, g, wire_bytes(&f)); break;
        case 9: parse_opset(p, wire_bytes(&f), made); break;
        case 10: domain = wire_string(&f); break;
        case 11: vec_push(a, &made->defaults, parse_attribute(p, wire_bytes(&f))); break;
        case 13: made->overload = wire_string(&f); break;
        default: break;
        }
    }
    made->type = full_type(a, domain, made->type);
    return made;
}

static void refuse_other_files(wire file) {
    static const struct {
        const char *start, *kind;
    } others[] = {
        {"PK\3\4", "a zip archive, such as a PyTorch checkpoint: export the model with torch.onnx"},
        {"\x1f\x8b\x08", "compressed with gzip: unpack it first"},
        {"<!", "a web page: download the file itself, not the page that shows it"},
        {"ir_version", "ONNX's text form: save it in the binary one"},
    };
    if (!wire_length(file))
        MALFORMED_MODEL(file.arena, "the file is empty");
    if (wire_length(file) > INT32_MAX)
        arena_fail(file.arena, FRIT_ERROR_LIMIT,
                   "the file is over 2 GiB, the limit of ONNX: save its weights as external data");
    for (size_t i = 0; i < sizeof others / sizeof *others; i++)
        if (wire_length(file) >= strlen(others[i].start) &&
            memcmp(file.at, others[i].start, strlen(others[i].start)) == 0)
            MALFORMED_MODEL(file.arena, "the file is %s", others[i].kind);
}

void model_parse(onnx_model *model, wire file, const model_folder *folder) {
    parser p = {file.arena, folder};
    bool has_graph = false, has_opsets = false;
    refuse_other_files(file);
    for (wire_field f; wire_next(&file, &f);) {
        has_graph |= f.number == 7;
        has_opsets |= f.number == 8;
        if (f.number == 7)
            parse_graph(&p, wire_bytes(&f), &model->main.graph);
        else if (f.number == 8)
            parse_opset(&p, wire_bytes(&f), &model->main);
        else if (f.number == 25)
            vec_push(p.arena, &model->functions, parse_function(&p, wire_bytes(&f)));
    }
    if (!has_graph || !has_opsets)
        MALFORMED_MODEL(p.arena, "the file is truncated, or is not an ONNX model: it has no %s",
                        has_graph ? "opset" : "graph");
    vec_each (function, &model->functions)
        (*function)->opset = (*function)->opset ? (*function)->opset : model->main.opset;
}
