/* Linked into each compiled module: the loop over work items, and OpenCL C's scalar built-in functions.
 * Clang's overloading gives them the names that kernels call. A kernel that needs any other fails to link. */
#include "interface.h"

#define BUILTIN __attribute__((overloadable))

static const grid *current;
static uint64_t item[3];

void simze_run(const grid *launch) {
    uint64_t size[3];
    for (int axis = 0; axis < 3; axis++)
        size[axis] = (uint64_t)launch->groups[axis] * launch->group_size[axis];
    current = launch;
    /* Backwards, since nothing may depend on the order. */
    for (item[2] = size[2]; item[2]--;)
        for (item[1] = size[1]; item[1]--;)
            for (item[0] = size[0]; item[0]--;) launch->entry(launch->arguments);
}

uint64_t simze_access(uint64_t address, uint64_t size, uint32_t kind) {
    return (uint64_t)current->access(address, size, kind);
}

#define WORK_ITEM(name, value, beyond)        \
    BUILTIN uint64_t name(unsigned axis) {    \
        return axis < 3 ? (value) : (beyond); \
    }
WORK_ITEM(get_global_id, item[axis], 0)
WORK_ITEM(get_local_id, item[axis] % current->group_size[axis], 0)
WORK_ITEM(get_group_id, item[axis] / current->group_size[axis], 0)
WORK_ITEM(get_local_size, current->group_size[axis], 1)
WORK_ITEM(get_num_groups, current->groups[axis], 1)
WORK_ITEM(get_global_size, (uint64_t)current->groups[axis] * current->group_size[axis], 1)

#define REAL_1(name)                   \
    BUILTIN float name(float x) {      \
        return __builtin_##name##f(x); \
    }                                  \
    BUILTIN double name(double x) {    \
        return __builtin_##name(x);    \
    }
#define REAL_2(name)                          \
    BUILTIN float name(float x, float y) {    \
        return __builtin_##name##f(x, y);     \
    }                                         \
    BUILTIN double name(double x, double y) { \
        return __builtin_##name(x, y);        \
    }
// clang-format off
REAL_1(acos) REAL_1(asin) REAL_1(atan) REAL_1(cbrt) REAL_1(ceil) REAL_1(cos) REAL_1(cosh) REAL_1(erf)
REAL_1(erfc) REAL_1(exp) REAL_1(exp2) REAL_1(expm1) REAL_1(fabs) REAL_1(floor) REAL_1(log) REAL_1(log10)
REAL_1(log1p) REAL_1(log2) REAL_1(rint) REAL_1(round) REAL_1(sin) REAL_1(sinh) REAL_1(sqrt) REAL_1(tan)
REAL_1(tanh) REAL_1(trunc) REAL_2(atan2) REAL_2(copysign) REAL_2(fmax) REAL_2(fmin) REAL_2(fmod)
REAL_2(hypot) REAL_2(pow)

#define REAL(type, suffix)                                                              \
    BUILTIN type fma(type x, type y, type z) { return __builtin_fma##suffix(x, y, z); } \
    BUILTIN type mad(type x, type y, type z) { return x * y + z; }                      \
    BUILTIN type rsqrt(type x) { return 1 / sqrt(x); }                                  \
    BUILTIN type ldexp(type x, int power) { return __builtin_ldexp##suffix(x, power); } \
    BUILTIN int isnan(type x) { return __builtin_isnan(x); }                            \
    BUILTIN int isinf(type x) { return __builtin_isinf(x) != 0; }                       \
    BUILTIN int isfinite(type x) { return __builtin_isfinite(x); }                      \
    BUILTIN int signbit(type x) { return __builtin_signbit(x) != 0; }                   \
    ORDERED(type)
#define ORDERED(type)                                          \
    BUILTIN type min(type x, type y) { return y < x ? y : x; } \
    BUILTIN type max(type x, type y) { return x < y ? y : x; } \
    BUILTIN type clamp(type x, type low, type high) { return min(max(x, low), high); }
#define INTEGER(type, natural, wide)                                                     \
    BUILTIN type mul_hi(type x, type y) { return (type)((wide)x * y >> 8 * sizeof x); }  \
    BUILTIN natural abs(type x) { return x > 0 ? (natural)x : 0 - (natural)x; }          \
    BUILTIN type popcount(type x) { return (type)__builtin_popcountl((natural)x); }      \
    BUILTIN type rotate(type x, type by) {                                               \
        const natural mask = 8 * sizeof x - 1, left = (natural)by & mask;                \
        return (type)((natural)x << left | (natural)x >> (-left & mask));                \
    }                                                                                    \
    ORDERED(type)
REAL(float, f) REAL(double, )
INTEGER(int, unsigned, long) INTEGER(unsigned, unsigned, unsigned long)
INTEGER(long, unsigned long, __int128) INTEGER(unsigned long, unsigned long, unsigned __int128)
    // clang-format on
