// The command line: which command, and its options.
#include "command.h"
#include "report.h"

#include <ctype.h>
#include <errno.h>
#include <getopt.h>
#include <stdlib.h>
#include <string.h>

enum { INSPECT = 1, RUN = 2, BENCH = 4, EXPORT = 8, EVERY = 15 };

static const struct command {
    const char *name;
    unsigned bit;
    void (*carry_out)(const request *r, frit_onnx *model);
    const char *purpose, *example;
} commands[] = {
    {"inspect", INSPECT, command_inspect, "List a model's inputs, outputs, operators and memory.",
     "--dim batch=8"},
    {"run", RUN, command_run, "Apply a model to inputs, and print or save its outputs.",
     "image=cat.npy -o result.npz"},
    {"bench", BENCH, command_bench, "Time a model fused and eager, and profile its kernels.",
     "--dim batch=8"},
    {"export", EXPORT, command_export, "Write a model as C that needs no library.",
     "--dim batch=1:32 --main -o generated/"},
};
enum { COMMANDS = sizeof commands / sizeof *commands };

// An option's key is its letter, and one that has none gets a capital.
static const struct option_entry {
    const char *name, *value;
    int key;
    unsigned commands;
    const char *help;
} options[] = {
    {"output", "FILE", 'o', RUN, "save the outputs as .npz or .safetensors, or one as .npy"},
    {"output", "FOLDER", 'o', EXPORT, "where the files go (default: the current folder)"},
    {"dim", "NAME=SIZE", 'D', INSPECT | BENCH, "a size that the model leaves open (default: 1)"},
    {"dim", "NAME=LOW:HIGH", 'D', EXPORT, "the bounds of a size, or NAME=SIZE to fix it"},
    {"max-size", "N", 'X', INSPECT | EXPORT, "the bound of sizes that depend on the data"},
    {"name", "NAME", 'N', EXPORT, "the C function's name (default: from the model's file)"},
    {"gradient", "NAME,...", 'G', EXPORT, "add the gradients by these inputs or weights"},
    {"jacobian", "NAME,...", 'J', EXPORT, "add the Jacobians by these inputs or weights"},
    {"of", "OUTPUT", 'O', EXPORT, "the output to differentiate (default: the first of floats)"},
    {"quantize", "FORMAT", 'Q', EXPORT, "round matrices to q8_0 or q4_0, and report the error"},
    {"main", NULL, 'M', EXPORT, "add a program that reads .npy files, and checks itself"},
    {"casadi", NULL, 'A', EXPORT, "write functions for casadi.external, with their derivatives"},
    {"target", "NAME", 'T', EXPORT, "any (default), baseline, avx2, avx512, neon, native or cuda"},
    {"threads", "N", 'H', RUN | BENCH | EXPORT, "the most threads that a call uses"},
    {"device", "DEVICE", 'V', RUN | BENCH, "cpu, cuda or cuda:N"},
    {"seconds", "S", 'S', BENCH, "how long to time each way (default: 1)"},
    {"trace", "FILE", 'R', BENCH, "save the profile as JSON that Perfetto opens"},
    {"help", NULL, 'h', EVERY, "show this"},
};
enum { OPTIONS = sizeof options / sizeof *options };

static void print_overview(FILE *out) {
    fputs("usage: frit COMMAND MODEL.onnx [INPUT...] [OPTION...]\n\n", out);
    for (const struct command *c = commands; c < commands + COMMANDS; c++)
        fprintf(out, "  %-9s%s\n", c->name, c->purpose);
    fputs("\n`frit COMMAND --help` lists a command's options. The exit status is 0 on success, 1\n"
          "after a failure, and 2 for a wrong command line.\n",
          out);
}

static void print_help(const struct command *c) {
    printf("usage: frit %s MODEL.onnx [INPUT...] [OPTION...]\n\n%s For example:\n\n"
           "    frit %s model.onnx %s\n\n"
           "An INPUT is NAME=FILE, or a .npy file for the next input, or a .npz or .safetensors\n"
           "file whose tensors have the inputs' names.%s\n\n",
           c->name, c->purpose, c->name, c->example,
           c->bit == RUN ? "" : " An input that is not given is made up.");
    for (const struct option_entry *o = options; o < options + OPTIONS; o++)
        if (o->commands & c->bit)
            printf("  %-24s%s\n",
                   printed("%s--%s %s", islower(o->key) ? printed("-%c, ", o->key) : "", o->name,
                           o->value ? o->value : ""),
                   o->help);
}

// Reads a whole number that is not negative, and ends at one of `endings` or the end of the text.
static int64_t read_size(const char *option, const char **text, const char *endings) {
    char *end;
    errno = 0;
    int64_t size = strtoll(*text, &end, 10);
    if (errno || end == *text || size < 0 || !strchr(endings, *end))
        give_up(EXIT_USAGE, "--%s needs a whole number from 0 up, not \"%s\"", option, *text);
    *text = end;
    return size;
}

static dim_option read_dim(const char *text, bool may_vary) {
    const char *at = strrchr(text, '=');
    if (!at)
        give_up(EXIT_USAGE, "--dim needs a name and a size, such as batch=8, not \"%s\"", text);
    dim_option dim = {printed("%.*s", (int)(at++ - text), text)};
    dim.low = dim.high = read_size("dim", &at, may_vary ? ":" : "");
    if (*at++ == ':')
        dim.high = read_size("dim", &at, "");
    if (dim.high < dim.low)
        give_up(EXIT_USAGE, "the bounds in --dim %s are the wrong way round", text);
    return dim;
}

static void add_word(word_list *list, const char *word) {
    const char **longer = allocate((size_t)list->count + 1, sizeof *longer);
    for (int i = 0; i < list->count; i++)
        longer[i] = list->at[i];
    longer[list->count++] = word;
    list->at = longer;
}

static void add_words(word_list *list, char *words) {
    for (char *word; (word = strsep(&words, ","));)
        add_word(list, word);
}

static void take_option(request *r, const struct command *c, int key, char *value) {
    const char *text = value;
    switch (key) {
    case 1: r->model_path ? add_word(&r->inputs, value) : (void)(r->model_path = value); break;
    case 'o': r->output = value; break;
    case 'D': r->dims[r->dim_count++] = read_dim(value, c->bit == EXPORT); break;
    case 'X':
        if ((r->max_size = read_size("max-size", &text, "")) > UINT32_MAX)
            give_up(EXIT_USAGE, "--max-size must be below 2^32, not %s", value);
        break;
    case 'N': r->name = value; break;
    case 'G': add_words(&r->gradient, value); break;
    case 'J': add_words(&r->jacobian, value); break;
    case 'O': r->of = value; break;
    case 'Q': r->quantize = value; break;
    case 'M': r->with_main = true; break;
    case 'A': r->for_casadi = true; break;
    case 'T': r->target = value; break;
    case 'H':
        if ((r->threads = read_size("threads", &text, "")) > INT32_MAX)
            give_up(EXIT_USAGE, "--threads %s is too many", value);
        break;
    case 'V': r->device = value; break;
    case 'S':
        r->seconds = strtod(text, &value);
        if (*value || !(r->seconds > 0))
            give_up(EXIT_USAGE, "--seconds needs a number above 0, not \"%s\"", text);
        break;
    case 'R': r->trace = value; break;
    case 'h': print_help(c); exit(EXIT_SUCCESS);
    default: give_up(EXIT_USAGE, "`frit %s --help` lists the options", c->name);
    }
}

static request read_request(const struct command *c, int count, char **words) {
    struct option accepted[OPTIONS + 1] = {0}, *next = accepted;
    for (const struct option_entry *o = options; o < options + OPTIONS; o++)
        if (o->commands & c->bit)
            *next++ = (struct option){o->name, o->value != NULL, NULL, o->key};
    request r = {.dims = allocate((size_t)count, sizeof *r.dims), .seconds = 1};
    const char *letters = c->bit & (RUN | EXPORT) ? "-ho:" : "-h";
    words[0] = printed("frit %s", c->name);
    for (int key; (key = getopt_long(count, words, letters, accepted, NULL)) != -1;)
        take_option(&r, c, key, optarg);
    for (; optind < count; optind++)
        take_option(&r, c, 1, words[optind]);
    if (!r.model_path)
        give_up(EXIT_USAGE, "no model is given: see `frit %s --help`", c->name);
    return r;
}

static void carry_out(const struct command *c, int count, char **words) {
    request r = read_request(c, count, words);
    frit_scope_begin();
    if (r.device) {
        frit_device device;
        require(frit_device_parse(r.device, &device));
        require(frit_set_device(device));
    }
    if (r.threads && c->bit != EXPORT)
        require(frit_set_num_threads((int)r.threads));
    frit_onnx *model;
    require(frit_onnx_open(r.model_path, &model));
    c->carry_out(&r, model);
}

int main(int count, char **words) {
    const char *first = count > 1 ? words[1] : "";
    const struct command *c = commands;
    while (c < commands + COMMANDS && strcmp(c->name, first) != 0)
        c++;
    if (c < commands + COMMANDS) {
        carry_out(c, count - 1, words + 1);
    } else if (strcmp(first, "--version") == 0) {
        puts("frit " FRIT_PACKAGE_VERSION);
    } else if (strcmp(first, "--help") == 0 || strcmp(first, "-h") == 0) {
        print_overview(stdout);
    } else {
        if (count > 1)
            fprintf(stderr, "frit: there is no command \"%s\"\n", shown(first));
        print_overview(stderr);
        return EXIT_USAGE;
    }
    if (fflush(stdout) != 0)
        give_up(EXIT_FAILURE, "cannot write the output: %m");
    return EXIT_SUCCESS;
}
