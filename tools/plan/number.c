/* Reads a whole number, and refuses every form whose value would be a guess. */
#include "plan/number.h"

#include <string.h>

static const char digits[] = "0123456789";
static const char not_whole[] = "is not a whole number";
static const char too_large[] = "does not fit in 64 bits";

/* The last three are the no-break space, the narrow one, and the typographic apostrophe. */
static const char *const group_marks[] = {",", ".", " ", "'", "\xc2\xa0", "\xe2\x80\xaf", "\xe2\x80\x99"};

static bool skip(const char **text, const char *prefix) {
    if (strncmp(*text, prefix, strlen(prefix)) != 0) return false;
    *text += strlen(prefix);
    return true;
}

static bool starts_group(const char *text, const char *mark) {
    return skip(&text, mark) && strspn(text, digits) == 3;
}

static const char *find_group_mark(const char *text) {
    const size_t leading = strspn(text, digits);
    if (leading > 3 || *text == '0') return NULL;
    for (size_t i = 0; i < sizeof group_marks / sizeof *group_marks; i++)
        if (starts_group(text + leading, group_marks[i])) return group_marks[i];
    return NULL;
}

static bool add_digit(const char *digit, uint64_t *value) {
    return !__builtin_mul_overflow(*value, 10, value) && !__builtin_add_overflow(*value, *digit - '0', value);
}

static bool add_digits(const char **text, uint64_t *value) {
    for (; **text >= '0' && **text <= '9'; ++*text)
        if (!add_digit(*text, value)) return false;
    return true;
}

/* A spreadsheet rounds what it shows this way, so every digit down to the units must be there. */
static const char *read_scientific(const char *text, bool minus, whole_number *number) {
    const size_t leading = strspn(text, digits);
    const char *fraction = text + leading + (text[leading] == '.' || text[leading] == ',');
    const size_t places = strspn(fraction, digits);
    const char *power = fraction + places;
    if (!skip(&power, "e") && !skip(&power, "E")) return not_whole;
    skip(&power, "+");
    uint64_t exponent = 0;
    if (!*power || !add_digits(&power, &exponent) || *power) return not_whole;
    if (exponent > places) return "may have been rounded; write out all its digits";
    if (strspn(fraction + exponent, "0") != places - exponent) return not_whole;
    uint64_t value = 0;
    for (size_t i = 0; i < leading + exponent; i++)
        if (!add_digit(i < leading ? &text[i] : &fraction[i - leading], &value)) return too_large;
    *number = (whole_number){value, minus && value};
    return NULL;
}

const char *number_read(const char *text, bool comma_groups, whole_number *number) {
    const bool minus = skip(&text, "-") || skip(&text, "\xe2\x88\x92");
    if (!minus) skip(&text, "+");
    if (!strspn(text, digits)) return not_whole;
    if (strpbrk(text, "eE")) return read_scientific(text, minus, number);
    const char *mark = find_group_mark(text);
    int groups = 0;
    uint64_t value = 0;
    for (;; groups++) {
        if (!add_digits(&text, &value)) return too_large;
        if (!mark || !starts_group(text, mark)) break;
        skip(&text, mark);
    }
    if (groups == 1 && !*text && (*mark == '.' || (*mark == ',' && !comma_groups)))
        return "could have a decimal mark or a thousands separator; write it with digits only";
    if ((*text == '.' || *text == ',') && !(mark && *text == *mark)) text += 1 + strspn(text + 1, "0");
    if (*text) return not_whole;
    *number = (whole_number){value, minus && value};
    return NULL;
}
