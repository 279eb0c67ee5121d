/* One vector of floats, as wide as this file's compiler options allow. Loads need no alignment, and nothing
 * here looks at an address, so results do not depend on one. */
#ifndef NN_CPU_VECTOR_H
#define NN_CPU_VECTOR_H

#include "cpu/loops.h"

#include <string.h>

#define INLINE static inline __attribute__((always_inline))
#define UNROLLED _Pragma("GCC unroll 16")

/* The build sets NN_VECTORS to the instruction set's name, which keeps each build's symbols apart. */
#define NN_JOIN(first, second) first##_##second
#define NN_EXPAND_AND_JOIN(first, second) NN_JOIN(first, second)
#define NN_VARIANT(name) NN_EXPAND_AND_JOIN(name, NN_VECTORS)

void NN_VARIANT(nn_product_by_dots)(const nn_matrices *shape, float *out, const float *a, const float *b,
                                    const float *bias);
void NN_VARIANT(nn_product_by_rows)(const nn_matrices *shape, float *out, const float *a, const float *b,
                                    const float *bias);

#if defined(__AVX512F__)
#include <immintrin.h>
#define LANES 16
#define EVEN_LANES 0, 2, 4, 6, 8, 10, 12, 14, 16, 18, 20, 22, 24, 26, 28, 30
#define ODD_LANES 1, 3, 5, 7, 9, 11, 13, 15, 17, 19, 21, 23, 25, 27, 29, 31
#elif defined(__AVX2__) && defined(__FMA__)
#include <immintrin.h>
#define LANES 8
#define EVEN_LANES 0, 2, 4, 6, 8, 10, 12, 14
#define ODD_LANES 1, 3, 5, 7, 9, 11, 13, 15
#else
#define LANES 4
#define EVEN_LANES 0, 2, 4, 6
#define ODD_LANES 1, 3, 5, 7
#endif

typedef float vector __attribute__((vector_size(4 * LANES)));
typedef int lane_numbers __attribute__((vector_size(4 * LANES)));

#ifdef __clang__
#define SHUFFLE(a, b, lanes) __builtin_shufflevector(a, b, lanes)
#else
#define SHUFFLE(a, b, lanes) __builtin_shuffle(a, b, (lane_numbers){lanes})
#endif

/* The sums of neighbouring lanes: a's in the lower half, b's in the upper. */
INLINE vector fold(vector a, vector b) {
    return SHUFFLE(a, b, EVEN_LANES) + SHUFFLE(a, b, ODD_LANES);
}

INLINE vector splat(float value) {
    return value - (vector){0};
}

INLINE vector multiply_add(vector a, vector b, vector c) {
#if LANES == 16
    return _mm512_fmadd_ps(a, b, c);
#elif LANES == 8
    return _mm256_fmadd_ps(a, b, c);
#else
    return a * b + c;
#endif
}

#if LANES == 8
INLINE __m256i first_lanes(int count) {
    return (__m256i)((lane_numbers){0, 1, 2, 3, 4, 5, 6, 7} < count);
}
#endif

/* Both touch only the first `count` floats, from 1 to LANES. The other lanes load as zero. */
INLINE vector load(const float *from, int count) {
    vector value = {0};
    if (count == LANES) {
        memcpy(&value, from, sizeof value);
        return value;
    }
#if LANES == 16
    return _mm512_maskz_loadu_ps((__mmask16)((1U << count) - 1), from);
#elif LANES == 8
    return _mm256_maskload_ps(from, first_lanes(count));
#else
    return (vector){from[0], count > 1 ? from[1] : 0, count > 2 ? from[2] : 0, 0};
#endif
}

INLINE void store(float *to, vector value, int count) {
    if (count == LANES) {
        memcpy(to, &value, sizeof value);
        return;
    }
#if LANES == 16
    _mm512_mask_storeu_ps(to, (__mmask16)((1U << count) - 1), value);
#elif LANES == 8
    _mm256_maskstore_ps(to, first_lanes(count), value);
#else
    for (int i = 0; i < count; i++) to[i] = value[i];
#endif
}

#endif
