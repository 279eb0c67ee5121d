/* The model: strided vectors over plain arrays. It knows nothing of graphtree. */
#ifndef TESTS_MODEL_ARRAYS_H
#define TESTS_MODEL_ARRAYS_H

#include <stdint.h>

enum { LONGEST = 140 };

typedef struct vector {
    uint32_t *array; /* NULL if absent. */
    int offset, length, stride;
} vector;

static inline uint32_t *element(vector of, int index) {
    return &of.array[of.offset + index * of.stride];
}

/* Element i is first + i * increment. It lives until arrays_free. */
vector vector_new(int length, uint32_t first, uint32_t increment);
void arrays_free(void);

/* out = a * factor + b, with every read before any write. */
void vector_mix(vector out, vector a, uint32_t factor, vector b);

#endif
