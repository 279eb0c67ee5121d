/* Finds the delimiter and the header, then checks each row. libcsv splits the fields. */
#include "plan/lifetimes.h"

#include "plan/encoding.h"
#include "plan/number.h"

#include <csv.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

enum { ID, LOWER, UPPER, SIZE, COLUMN_COUNT };
static const char *const column_names[COLUMN_COUNT] = {"id", "lower", "upper", "size"};

typedef struct header {
    size_t places[COLUMN_COUNT]; /* Counted from 1; 0 for a column that is missing. */
    int found;
    const char *repeated;
    size_t width;
    size_t line;
} header;

typedef struct reader {
    struct csv_parser parser;
    gtree_status status;
    lifetimes *table;
    uint64_t alignment;
    uint64_t room; /* What the sizes may still add up to, in units of the alignment. */
    uint64_t size_sum;
    header header; /* The row most like a header so far. Data follows once it is complete. */
    /* The current row. */
    header names;
    char *cells[COLUMN_COUNT];
    size_t line;
    size_t field_count;
    size_t last_filled;
} reader;

#define BAD_ROW(state, format, ...) \
    gtree_fail(GTREE_INVALID_ARGUMENT, "line %zu: " format, (state)->line, __VA_ARGS__)

static gtree_status out_of_memory(void) {
    return gtree_fail(GTREE_OUT_OF_MEMORY, "out of memory");
}

static bool has_header(const reader *state) {
    return state->header.found == COLUMN_COUNT;
}

static size_t space_at(const char *text) {
    if (*text == ' ' || *text == '\t') return 1;
    return strncmp(text, "\xc2\xa0", 2) ? 0 : 2;
}

static char *trim(char *text) {
    while (space_at(text)) text += space_at(text);
    char *end = text;
    for (char *at = text; *at;) {
        if (space_at(at))
            at += space_at(at);
        else
            end = ++at;
    }
    *end = '\0';
    return text;
}

static void on_field(void *bytes, size_t size, void *user) {
    reader *state = user;
    const char *text = size ? trim(bytes) : "";
    const size_t place = ++state->field_count;
    if (!*text || state->status != GTREE_OK) return;
    state->last_filled = place;
    for (int column = 0; column < COLUMN_COUNT; column++) {
        if (has_header(state)) {
            if (state->header.places[column] != place) continue;
            state->cells[column] = strdup(text);
            if (!state->cells[column]) state->status = out_of_memory();
        } else if (!strcasecmp(text, column_names[column])) {
            if (state->names.places[column])
                state->names.repeated = column_names[column];
            else
                state->names.found++;
            state->names.places[column] = place;
        }
    }
}

static gtree_status read_cell(const reader *state, int column, whole_number *number) {
    const char *text = state->cells[column];
    if (!text) return BAD_ROW(state, "%s is missing; fill it in or remove the row", column_names[column]);
    const char *fault = number_read(text, state->parser.delim_char == ',', number);
    if (!fault && column == SIZE && number->negative) fault = "is negative";
    if (!fault && column != SIZE && number->magnitude - number->negative > INT64_MAX)
        fault = "does not fit in a signed 64-bit number";
    return fault ? BAD_ROW(state, "%s '%.60s' %s", column_names[column], text, fault) : GTREE_OK;
}

static int64_t signed_value(whole_number number) {
    return number.negative ? -(int64_t)(number.magnitude - 1) - 1 : (int64_t)number.magnitude;
}

/* The arrays double whenever the count reaches a power of two. */
static bool make_room(lifetimes *table) {
    if (table->count & (table->count - 1)) return true;
    const size_t capacity = table->count ? 2 * table->count : 1;
    char **ids = reallocarray(table->ids, capacity, sizeof *ids);
    if (ids) table->ids = ids;
    int64_t *lower = reallocarray(table->lower, capacity, sizeof *lower);
    if (lower) table->lower = lower;
    int64_t *upper = reallocarray(table->upper, capacity, sizeof *upper);
    if (upper) table->upper = upper;
    uint64_t *sizes = reallocarray(table->sizes, capacity, sizeof *sizes);
    if (sizes) table->sizes = sizes;
    return ids && lower && upper && sizes;
}

static bool repeats_header(const reader *state) {
    for (int column = 0; column < COLUMN_COUNT; column++)
        if (!state->cells[column] || strcasecmp(state->cells[column], column_names[column]) != 0)
            return false;
    return true;
}

static bool is_total_row(const reader *state, uint64_t size) {
    static const char *const labels[] = {"total", "totals", "grand total", "sum"};
    if (!state->cells[ID] || state->table->count < 2 || size != state->size_sum) return false;
    for (size_t i = 0; i < sizeof labels / sizeof *labels; i++)
        if (!strcasecmp(state->cells[ID], labels[i])) return true;
    return false;
}

static gtree_status add_buffer(reader *state) {
    if (state->last_filled > state->header.width)
        return BAD_ROW(state, "%zu fields, but the header has %zu; quote any value that holds the delimiter",
                       state->last_filled, state->header.width);
    whole_number numbers[COLUMN_COUNT] = {0};
    for (int column = LOWER; column <= SIZE; column++) GTREE_TRY(read_cell(state, column, &numbers[column]));
    const int64_t lower = signed_value(numbers[LOWER]);
    const int64_t upper = signed_value(numbers[UPPER]);
    const uint64_t size = numbers[SIZE].magnitude;
    if (is_total_row(state, size))
        return BAD_ROW(state, "'%s' is the sum of the rows above; remove it, or rename it if it is a buffer",
                       state->cells[ID]);
    if (upper < lower)
        return BAD_ROW(state, "the lifetime ends (upper %" PRId64 ") before it starts (lower %" PRId64 ")",
                       upper, lower);
    const uint64_t units = size / state->alignment + (size % state->alignment != 0);
    if (units > state->room)
        return BAD_ROW(state, "with size %" PRIu64 ", the sum of the aligned sizes overflows 64 bits", size);
    state->room -= units;
    state->size_sum += size;

    lifetimes *table = state->table;
    if (!state->cells[ID]) state->cells[ID] = strdup("");
    if (!state->cells[ID] || !make_room(table)) return out_of_memory();
    table->ids[table->count] = state->cells[ID];
    state->cells[ID] = NULL;
    table->lower[table->count] = lower;
    table->upper[table->count] = upper;
    table->sizes[table->count++] = size;
    return GTREE_OK;
}

static gtree_status consider_header(reader *state) {
    if (state->names.found <= state->header.found) return GTREE_OK;
    state->header = state->names;
    state->header.width = state->field_count;
    state->header.line = state->line;
    if (!has_header(state) || !state->header.repeated) return GTREE_OK;
    return BAD_ROW(state, "two columns are named '%s'; rename one", state->header.repeated);
}

static void clear_row(reader *state) {
    for (int column = 0; column < COLUMN_COUNT; column++) {
        free(state->cells[column]);
        state->cells[column] = NULL;
    }
    state->names = (header){0};
    state->field_count = state->last_filled = 0;
}

static void on_row(int terminator, void *user) {
    (void)terminator;
    reader *state = user;
    if (state->status == GTREE_OK && state->last_filled && !repeats_header(state))
        state->status = has_header(state) ? add_buffer(state) : consider_header(state);
    clear_row(state);
}

static gtree_status bad_quote(reader *state) {
    if (csv_error(&state->parser) != CSV_EPARSE) return out_of_memory();
    return BAD_ROW(state, "%s",
                   "a quote is unmatched; put the whole value in quotes and double those inside it");
}

/* Feeds a line at a time, so that each row knows the line it starts on. Quotes are strict from the header on,
 * where a stray one would swallow rows. */
static gtree_status read_lines(reader *state, const char *text) {
    bool in_quotes = false;
    for (size_t line = 1; *text && state->status == GTREE_OK; line++) {
        size_t length = strcspn(text, "\r\n");
        length += strncmp(text + length, "\r\n", 2) ? text[length] != '\0' : 2;
        if (!in_quotes) state->line = line;
        for (size_t i = 0; i < length && has_header(state); i++) in_quotes ^= text[i] == '"';
        if (csv_parse(&state->parser, text, length, on_field, on_row, state) != length)
            return bad_quote(state);
        if (has_header(state)) csv_set_opts(&state->parser, CSV_APPEND_NULL | CSV_STRICT | CSV_STRICT_FINI);
        text += length;
    }
    if (state->status == GTREE_OK && csv_fini(&state->parser, on_field, on_row, state))
        return bad_quote(state);
    return state->status;
}

static int is_space(unsigned char byte) {
    return byte == ' ';
}

/* Reads the table if `delimiter` gives a header. Keeps in `closest` the most complete header of any try. */
static gtree_status try_delimiter(const char *text, char delimiter, uint64_t alignment, lifetimes *table,
                                  header *closest) {
    reader state = {.table = table, .alignment = alignment, .room = UINT64_MAX / alignment};
    csv_init(&state.parser, CSV_APPEND_NULL);
    csv_set_delim(&state.parser, (unsigned char)delimiter);
    csv_set_space_func(&state.parser, is_space);
    /* libcsv grows its buffer by this much at a time. */
    csv_set_blk_size(&state.parser, 1 << 20);
    const gtree_status status = read_lines(&state, text);
    if (state.header.found > closest->found) *closest = state.header;
    clear_row(&state);
    csv_free(&state.parser);
    return status;
}

static gtree_status read_text(const char *text, uint64_t alignment, lifetimes *table) {
    header closest = {0};
    for (const char *delimiter = ",;\t|"; *delimiter; delimiter++) {
        GTREE_TRY(try_delimiter(text, *delimiter, alignment, table, &closest));
        if (closest.found == COLUMN_COUNT) return GTREE_OK;
    }
    for (int column = 0; column < COLUMN_COUNT && closest.found; column++)
        if (!closest.places[column])
            return BAD_ROW(&closest, "the header has no column '%s'; it needs id, lower, upper and size",
                           column_names[column]);
    return gtree_fail(GTREE_INVALID_ARGUMENT,
                      "no header row was found; start the file with id,lower,upper,size");
}

gtree_status lifetimes_read(const void *bytes, size_t size, uint64_t alignment, lifetimes *table) {
    *table = (lifetimes){0};
    if (size > LIFETIMES_MAX_BYTES)
        return gtree_fail(
            GTREE_LIMIT_EXCEEDED,
            "the file is larger than the limit of %d MiB; call gtree_plan for a problem of this size",
            LIFETIMES_MAX_MIB);
    char *text = NULL;
    gtree_status status = decode_text(bytes, size, &text);
    if (status == GTREE_OK) status = read_text(text, alignment, table);
    free(text);
    return status;
}

void lifetimes_free(lifetimes *table) {
    for (size_t i = 0; i < table->count; i++) free(table->ids[i]);
    free(table->ids);
    free(table->lower);
    free(table->upper);
    free(table->sizes);
    *table = (lifetimes){0};
}
