/* Expressions that nvcc compiles for the interpreter, and the C compiler for the host to compare. */
#ifndef FORMULAS_H
#define FORMULAS_H

#include <math.h>
#include <stdint.h>

// clang-format off
/* Of uint64_t a and b; b is neither 0 nor -1 in its low 8, 16, 32 or 64 bits. */
#define INTEGER_FORMULAS(X) \
    X(a + b * 3) X(a / b) X(a % b) X((int64_t)a / (int64_t)b) X((int64_t)a % (int64_t)b) \
    X((uint32_t)a / (uint32_t)b) X((int32_t)a / (int32_t)b) X((int32_t)a % (int32_t)b) X(a / 7) X((int64_t)a / 7) \
    X((uint32_t)a % 10) X((int32_t)a / 10) X((int16_t)a / (int16_t)b) X((uint8_t)a % (uint8_t)b) \
    X((uint16_t)(a * b)) X((int8_t)(a - b)) X((int64_t)(int32_t)a * (int32_t)b) \
    X((uint64_t)(uint32_t)a * (uint32_t)b) X((int16_t)a * (int16_t)b) X((unsigned __int128)a * b >> 64) \
    X((__int128)(int64_t)a * (int64_t)b >> 64) X((((unsigned __int128)a << 63) + ((unsigned __int128)b << 9)) >> 64) \
    X(a << (b & 63)) X(a >> (b & 63)) X((int64_t)a >> (b & 63)) X((int32_t)a >> (b & 31)) X((uint32_t)a >> (b & 31)) \
    X((int16_t)a >> 3) X((uint32_t)a << 13 | (uint32_t)a >> 19) X(a << 17 | a >> 47) X(a >> 11 & 0x3FF) \
    X((int32_t)((uint32_t)a << 5) >> 20) X(a << 32 | (uint32_t)b) X(~a ^ (a & b)) X(0 - a) \
    X((int32_t)a < (int32_t)b ? a : b) X((uint32_t)a <= (uint32_t)b) X((int8_t)a > (int8_t)b) X(a < b ? a : b) \
    X((int64_t)a > (int64_t)b ? a : b) X((int16_t)a < 0 ? -(int16_t)a : (int16_t)a) X((a & 1) != (b > 99)) \
    X((float)(a >> 2)) X((int64_t)(double)((int64_t)a >> 2)) X((int32_t)((float)(int16_t)a / 3))

/* Of float x and y: the expression, and its tolerance relative to the larger of 1 and the result. */
#define FLOAT_FORMULAS(X) \
    X(x + y, 0) X(x - y, 0) X(x * y, 0) X(x / y, 0) X(fmaf(x, y, x), 0) X(sqrtf(x), 0) X(fminf(x, y), 0) \
    X(fmaxf(x, y), 0) X(copysignf(x, y), 0) X(floorf(x), 0) X(ceilf(x), 0) X(truncf(x), 0) X(rintf(x), 0) \
    X(roundf(x), 0) X(fmodf(x, y), 0) X(x < y, 0) X(!(x >= y), 0) X(x != y, 0) X(-fabsf(x), 0) \
    X(expf(x), 4e-7) X(logf(x), 4e-7) X(tanhf(x), 4e-7) X(rsqrtf(x), 4e-7) X(sinf(x), 4e-7) X(cosf(x), 4e-7) \
    X(erff(x), 4e-7) X(log1pf(x), 4e-7) X(expm1f(x), 4e-7) X(powf(x, y), 1e-6) X(atan2f(x, y), 4e-7) \
    X((double)x / y, 0) X(sqrt((double)x), 0) X(exp((double)x), 1e-15) X(log((double)x), 1e-15) \
    X(sin((double)x), 1e-15) X(cos((double)x), 1e-15) X(tanh((double)x), 1e-15) X(erf((double)x), 1e-15) \
    X(pow((double)x, (double)y), 1e-15)
// clang-format on

enum { MOST_FORMULAS = 64 };

struct layout {
    int8_t rank;
    int16_t offset;
    int64_t sizes[4], strides[4];
};

#endif
