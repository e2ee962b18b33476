/* Prints the allocations of a call of 10 trips, of a first call of 1,000, and of a second one. */
#include <stdio.h>

#include "model.h"

void *__real_aligned_alloc(size_t alignment, size_t size);
static int allocations;

void *__wrap_aligned_alloc(size_t alignment, size_t size) {
    allocations++;
    return __real_aligned_alloc(alignment, size);
}

static void count(model_context *context, int32_t trips) {
    static float matrix[20][20];
    model_tensor inputs[] = {{matrix, 2, {20, 20}}, {&trips, 0, {0}}}, output;
    allocations = 0;
    printf("%d\n", model_run(context, inputs, &output) ? -1 : allocations);
}

int main(void) {
    static model_context first, second;
    count(&first, 10);
    count(&second, 1000);
    count(&second, 1000);
}
