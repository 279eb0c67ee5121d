#include "op/scalar.h"

#include <math.h>
#include <string.h>

#define STORE(type, value) memcpy(bytes, &(type){(type)(value)}, sizeof(type))

/* Rounds once, straight from the double, to a 16-bit float with that many fraction bits. */
static uint16_t to_half(double value, int fraction_bits) {
    const int bias = (1 << (14 - fraction_bits)) - 1;
    const unsigned sign = signbit(value) ? 0x8000 : 0, infinity = 0x7fffU >> fraction_bits << fraction_bits;
    if (isnan(value)) return (uint16_t)(sign | infinity | 1U << (fraction_bits - 1));
    const double size = fabs(value);
    if (size >= ldexp(1, bias + 1)) return (uint16_t)(sign | infinity);
    const int exponent = size < ldexp(1, 1 - bias) ? 1 - bias : ilogb(size);
    const double scaled = ldexp(size, fraction_bits - exponent), rest = scaled - floor(scaled);
    unsigned significand = (unsigned)scaled;
    significand += rest > 0.5 || (rest == 0.5 && significand % 2);
    /* The leading 1, and any carry from rounding, add into the exponent. */
    return (uint16_t)(sign | (((unsigned)(exponent + bias - 1) << fraction_bits) + significand));
}

static uint64_t to_integer(double value, int bits, bool is_signed) {
    const double limit = ldexp(1, bits - is_signed);
    const uint64_t highest = UINT64_MAX >> (64 - bits + is_signed);
    if (isnan(value)) return 0;
    if (value >= limit) return highest;
    if (value <= (is_signed ? -limit : 0)) return is_signed ? ~highest : 0;
    return is_signed ? (uint64_t)(int64_t)value : (uint64_t)value;
}

static void store_integer(gtree_scalar scalar, gtree_dtype dtype, void *bytes) {
    const size_t size = gtree_dtype_size(dtype);
    const bool is_signed =
        dtype == GTREE_I8 || dtype == GTREE_I16 || dtype == GTREE_I32 || dtype == GTREE_I64;
    const uint64_t value = scalar.kind == GTREE_SCALAR_REAL
                               ? to_integer(scalar.value.real, (int)size * 8, is_signed)
                               : (uint64_t)scalar.value.integer;
    switch (size) {
    case 1: STORE(uint8_t, value); break;
    case 2: STORE(uint16_t, value); break;
    case 4: STORE(uint32_t, value); break;
    default: STORE(uint64_t, value); break;
    }
}

void scalar_store(gtree_scalar scalar, gtree_dtype dtype, void *bytes) {
    const double real = scalar.kind == GTREE_SCALAR_REAL ? scalar.value.real : (double)scalar.value.integer;
    switch (dtype) {
    case GTREE_BOOL: STORE(uint8_t, real != 0); break;
    case GTREE_F16: STORE(uint16_t, to_half(real, 10)); break;
    case GTREE_BF16: STORE(uint16_t, to_half(real, 7)); break;
    case GTREE_F32: STORE(float, real); break;
    case GTREE_F64: STORE(double, real); break;
    case GTREE_C64: memcpy(bytes, (float[]){(float)real, 0}, 2 * sizeof(float)); break;
    case GTREE_C128: memcpy(bytes, (double[]){real, 0}, 2 * sizeof(double)); break;
    default: store_integer(scalar, dtype, bytes); break;
    }
}

gtree_scalar scalar_placeholder(gtree_scalar_kind kind, uint32_t index) {
    gtree_scalar scalar = kind == GTREE_SCALAR_REAL ? gtree_real(NAN) : gtree_integer(INT64_MIN + INT32_MAX);
    scalar.parameter = index + 1;
    return scalar;
}
