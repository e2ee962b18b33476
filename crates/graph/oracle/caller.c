/* Calls a compiled model once for each set of inputs on standard input, and writes the results to standard output.
 * A tensor is its rank, its dimensions and its elements. The arguments are the sizes of the inputs' and then the
 * outputs' elements. */
#include <stdio.h>
#include <stdlib.h>

#include "model.h"

static size_t count(const model_tensor *tensor) {
    size_t total = 1;
    for (int axis = 0; axis < tensor->rank; axis++) total *= tensor->shape[axis];
    return total;
}

static void take(void *to, size_t size, size_t items) {
    if (fread(to, size, items, stdin) != items) exit(2);
}

int main(int argc, char **argv) {
    static model_context context;
    model_tensor inputs[MODEL_INPUTS + 1], outputs[MODEL_OUTPUTS];
    if (argc != 1 + MODEL_INPUTS + MODEL_OUTPUTS) return 2;
    while (getchar() != EOF) {
        for (int index = 0; index < MODEL_INPUTS; index++) {
            model_tensor *input = &inputs[index];
            size_t size = atoi(argv[1 + index]);
            take(&input->rank, 8, 1);
            take(input->shape, 8, input->rank);
            void *data = malloc(size * count(input));
            take(data, size, count(input));
            input->data = data;
        }
        int code = model_run(&context, inputs, outputs);
        if (code) {
            fprintf(stderr, "%s\n", model_error(code));
            return 1;
        }
        for (int index = 0; index < MODEL_OUTPUTS; index++) {
            const model_tensor *output = &outputs[index];
            fwrite(&output->rank, 8, 1, stdout);
            fwrite(output->shape, 8, output->rank, stdout);
            fwrite(output->data, atoi(argv[1 + MODEL_INPUTS + index]), count(output), stdout);
        }
        model_release(&context);
    }
    return 0;
}
