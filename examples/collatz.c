/* aloop build collatz.mlir -o model.o && cc collatz.c model.o */
#include <stdio.h>

#include "model.h"

int main(void) {
    model_context context = {0};
    int32_t start = 6;
    model_tensor input = {.data = &start, .rank = 0}, path;
    int code = model_run(&context, &input, &path);
    if (code) {
        fprintf(stderr, "%s\n", model_error(code));
        return 1;
    }
    for (int64_t index = 0; index < path.shape[0]; index++) printf("%d\n", ((const int32_t *)path.data)[index]);
    model_release(&context);
    return 0;
}
