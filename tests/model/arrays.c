#include "arrays.h"

#include <stdlib.h>

typedef struct block {
    struct block *next;
    uint32_t values[];
} block;

static block *blocks;

vector vector_new(int length, uint32_t first, uint32_t increment) {
    block *made = malloc(sizeof *made + (size_t)length * sizeof *made->values);
    if (!made) abort();
    made->next = blocks;
    blocks = made;
    for (int i = 0; i < length; i++) made->values[i] = first + (uint32_t)i * increment;
    return (vector){made->values, 0, length, 1};
}

void arrays_free(void) {
    for (block *next; blocks; blocks = next) {
        next = blocks->next;
        free(blocks);
    }
}

void vector_mix(vector out, vector a, uint32_t factor, vector b) {
    uint32_t values[LONGEST];
    for (int i = 0; i < out.length; i++) values[i] = *element(a, i) * factor + *element(b, i);
    for (int i = 0; i < out.length; i++) *element(out, i) = values[i];
}
