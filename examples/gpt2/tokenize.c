// Prints the GPT-2 tokens of a text file, one number a line.
#include "support.h"
#include "vocabulary.h"

#include <inttypes.h>
#include <stdlib.h>

int main(int argc, char **argv) {
    (void)argc;
    const char *operands[2];
    read_arguments(argv, "gpt2-tokenize FOLDER TEXT_FILE", operands, 2, (option[]){{0}});
    token_list tokens = {0};
    bool ok = tokenize_file(operands[0], operands[1], &tokens);
    for (size_t i = 0; ok && i < tokens.count; i++)
        printf("%" PRId64 "\n", tokens.ids[i]);
    free(tokens.ids);
    return ok ? 0 : 1;
}
