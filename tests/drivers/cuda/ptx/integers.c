/* The less common integer instructions. */
#include "instruction.h"

static uint64_t low_bits(unsigned count) {
    return count >= 64 ? UINT64_MAX : (UINT64_C(1) << count) - 1;
}

static uint64_t high_product(const struct instruction *in, uint64_t a, uint64_t b) {
    unsigned __int128 product =
        in->is_signed ? (unsigned __int128)((__int128)(int64_t)a * (int64_t)b) : (unsigned __int128)a * b;
    return (uint64_t)(product >> width_of(in->type));
}

static uint64_t add_with_carry(const struct instruction *in, uint64_t a, uint64_t b, bool subtract,
                               uint64_t *carry) {
    uint64_t mask = low_bits(width_of(in->type));
    unsigned __int128 operand = (unsigned __int128)(b & mask) + (in->modifiers & CARRY_IN ? *carry & 1 : 0);
    unsigned __int128 total = subtract ? (a & mask) - operand : (a & mask) + operand;
    if (in->modifiers & CARRY_OUT) *carry = (uint64_t)(total >> width_of(in->type)) & 1;
    return (uint64_t)total;
}

/* A GPU does not trap on division by zero; it gives all ones. */
static uint64_t divide(const struct instruction *in, uint64_t a, uint64_t b, bool remainder) {
    if (!b) return UINT64_MAX;
    if (!in->is_signed) return remainder ? a % b : a / b;
    if (b == UINT64_MAX) return remainder ? 0 : 0 - a;
    return (uint64_t)(remainder ? (int64_t)a % (int64_t)b : (int64_t)a / (int64_t)b);
}

static uint64_t extract_bits(const struct instruction *in, uint64_t value, unsigned start, unsigned length) {
    if (!length) return 0;
    uint64_t fill = in->is_signed && (int64_t)value < 0 ? UINT64_MAX : 0;
    uint64_t field = start >= 64 ? fill : ((value ^ fill) >> start) ^ fill;
    if (length >= 64) return field;
    return in->is_signed && field >> (length - 1) & 1 ? field | ~low_bits(length) : field & low_bits(length);
}

static uint64_t insert_bits(uint64_t field, uint64_t value, unsigned start, unsigned length) {
    if (start >= 64) return value;
    uint64_t mask = low_bits(length) << start;
    return (value & ~mask) | (field << start & mask);
}

static uint64_t permute(uint64_t bytes, uint64_t selectors) {
    uint64_t result = 0;
    for (unsigned i = 0; i < 4; i++, selectors >>= 4) {
        uint64_t byte = bytes >> 8 * (selectors & 7) & 0xFF;
        result |= (selectors & 8 ? (byte >> 7) * 0xFF : byte) << 8 * i;
    }
    return result;
}

static uint64_t funnel(const struct instruction *in, uint64_t pair, uint32_t count) {
    count = in->modifiers & WRAP ? count & 31 : count > 32 ? 32 : count;
    return in->modifiers & LEFT ? pair << count >> 32 : pair >> count;
}

static uint64_t reverse_bits(uint64_t value, unsigned width) {
    uint64_t result = 0;
    for (unsigned i = 0; i < width; i++) result = result << 1 | (value >> i & 1);
    return result;
}

static uint64_t find_bit(const struct instruction *in, uint64_t value) {
    if (in->is_signed && (int64_t)value < 0) value = ~value;
    if (!value) return UINT32_MAX;
    unsigned position = 63 - __builtin_clzll(value);
    return in->modifiers & SHIFT_AMOUNT ? width_of(in->type) - 1 - position : position;
}

static int64_t element(uint64_t packed, unsigned index, unsigned width, enum type type) {
    int64_t value = (int64_t)(packed >> index * width & low_bits(width));
    return is_signed(type) && value >> (width - 1) ? value - (INT64_C(1) << width) : value;
}

/* Bytes of `b` times bytes of `a` or, for dp2a, its halves. The opcode's first type is that of `a`. */
static uint64_t dot_product(const struct instruction *in, uint64_t a, uint64_t b) {
    unsigned count = in->modifiers & (LOW | HIGH) ? 2 : 4, first = in->modifiers & HIGH ? 2 : 0;
    int64_t sum = 0;
    for (unsigned i = 0; i < count; i++)
        sum += element(a, i, 32 / count, in->result_type) * element(b, first + i, 8, in->type);
    return (uint64_t)sum;
}

uint64_t compute_integer(const struct instruction *in, uint64_t raw_a, uint64_t raw_b, uint64_t *slots) {
    uint64_t a = extend(in, raw_a), b = extend(in, raw_b), c = slots[in->c];
    bool less = in->is_signed ? (int64_t)a < (int64_t)b : a < b;
    switch (in->function) {
    case ADD: return a + b;
    case AND: return a & b;
    case OR: return a | b;
    case XOR: return a ^ b;
    case EXCHANGE: return b;
    case COMPARE_AND_SWAP: return a == b ? c : a;
    case INCREMENT: return a >= b ? 0 : a + 1;
    case DECREMENT: return a == 0 || a > b ? b : a - 1;
    case DIVIDE: return divide(in, a, b, false);
    case REMAINDER: return divide(in, a, b, true);
    case MINIMUM: return less ? a : b;
    case MAXIMUM: return less ? b : a;
    case NEGATE: return 0 - a;
    case ABSOLUTE: return (int64_t)a < 0 ? 0 - a : a;
    case MULTIPLY_ADD: return add_with_carry(in, a * b, c, false, &slots[CARRY]);
    case MULTIPLY_HIGH: return add_with_carry(in, high_product(in, a, b), c, false, &slots[CARRY]);
    case ADD_CARRY: return add_with_carry(in, a, b, false, &slots[CARRY]);
    case SUBTRACT_BORROW: return add_with_carry(in, a, b, true, &slots[CARRY]);
    case EXTRACT_BITS: return extract_bits(in, a, b & 0xFF, c & 0xFF);
    case INSERT_BITS: return insert_bits(a, b, c & 0xFF, slots[in->d] & 0xFF);
    case PERMUTE: return permute(b << 32 | a, c);
    case FUNNEL: return funnel(in, b << 32 | a, (uint32_t)c);
    case DOT_PRODUCT: return c + dot_product(in, a, b);
    case ABSOLUTE_DIFFERENCE: return c + (less ? b - a : a - b);
    case POPULATION: return (uint64_t)__builtin_popcountll(a);
    case LEADING_ZEROS: return a ? (uint64_t)__builtin_clzll(a) - in->unused_bits : width_of(in->type);
    case REVERSE_BITS: return reverse_bits(a, width_of(in->type));
    case FIND_BIT: return find_bit(in, a);
    default: abort();
    }
}
