#include "plan/place.h"

#include <graphtree/plan.h>
#include <stdlib.h>

static int compare_ranges(const void *a, const void *b) {
    const range *first = a, *second = b;
    return (first->start > second->start) - (first->start < second->start);
}

void ranges_coalesce(ranges *list) {
    if (!list->count) return;
    qsort(list->items, list->count, sizeof(range), compare_ranges);
    range *last = list->items;
    for (size_t i = 1; i < list->count; i++) {
        if (list->items[i].start > last->end)
            *++last = list->items[i];
        else
            last->end = MAX(last->end, list->items[i].end);
    }
    list->count = (size_t)(last - list->items) + 1;
}

size_t ranges_find(const ranges *list, uint64_t offset) {
    size_t low = 0;
    for (size_t high = list->count; low < high;) {
        const size_t middle = (low + high) / 2;
        if (list->items[middle].end <= offset)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

bool ranges_meet(const ranges *list, range wanted) {
    const size_t first = ranges_find(list, wanted.start);
    return first < list->count && list->items[first].start < wanted.end;
}

uint64_t ranges_bytes(const ranges *list) {
    uint64_t bytes = 0;
    for (size_t i = 0; i < list->count; i++) bytes += list->items[i].end - list->items[i].start;
    return bytes;
}

role place_usual_role(const buffer *each) {
    if (each->kind != BUFFER_LOCAL || !each->size) return ROLE_ELSEWHERE;
    return each->result != NONE ? ROLE_OUTPUT : each->first != NONE ? ROLE_TEMPORARY : ROLE_ELSEWHERE;
}

/* Rows are the taken ranges, then the donated inputs, then the outputs, then the rest. */
typedef struct problem {
    int64_t *lower, *upper;
    uint64_t *sizes, *offsets;
    uint32_t *rows; /* For each buffer. Buffers that take each other's place share one. */
    size_t count;
} problem;

static uint32_t add_row(problem *to, int64_t lower, int64_t upper, uint64_t size, uint64_t offset) {
    to->lower[to->count] = lower;
    to->upper[to->count] = upper;
    to->sizes[to->count] = round_up(size, BLOCK_ALIGNMENT);
    to->offsets[to->count] = offset;
    return (uint32_t)to->count++;
}

/* Time 0 is for copying in, command i runs at i + 1, and the time after the last is for copying out. */
static void add_buffer_row(problem *to, const tape *self, const uint8_t *roles, uint32_t index) {
    const buffer *each = &self->buffers.items[index];
    const int64_t end = (int64_t)self->commands.count + 2;
    const bool is_input = each->kind == BUFFER_INPUT;
    const bool lasts = each->result != NONE || (roles[index] == ROLE_COPIED && each->writes);
    const int64_t lower = is_input ? 0 : each->first == NONE ? end - 1 : (int64_t)each->first + 1;
    /* A copied input keeps its alignment, by starting a little way into its range. */
    const uint64_t size =
        each->size +
        (is_input && roles[index] == ROLE_COPIED ? self->inputs[index].alignment % SIGNATURE_ALIGNMENT : 0);
    const uint32_t row = to->rows[index] =
        add_row(to, lower, lasts ? end : (int64_t)each->last + 2, size, GTREE_PLAN_ANYWHERE);
    /* It extends back over the chain of buffers that it takes the place of. */
    while (!is_input && each->first != NONE) {
        const tape_command *command = self->commands.items[each->first];
        if (command->gives != index || command->takes == NONE) break;
        index = command->takes;
        each = &self->buffers.items[index];
        to->rows[index] = row;
        to->lower[row] = (int64_t)each->first + 1;
    }
}

static bool is_taken_over(const tape *self, const uint8_t *roles, uint32_t index) {
    const tape_command *last = self->buffers.items[index].last == NONE
                                   ? NULL
                                   : self->commands.items[self->buffers.items[index].last];
    return last && last->takes == index && roles[last->gives] != ROLE_ELSEWHERE;
}

static gtree_status solve(problem *so_far, size_t solved) {
    const gtree_plan_problem asked = {GTREE_SIZED(gtree_plan_problem),
                                      so_far->count,
                                      so_far->lower,
                                      so_far->upper,
                                      so_far->sizes,
                                      so_far->offsets,
                                      BLOCK_ALIGNMENT};
    return so_far->count == solved ? GTREE_OK : gtree_plan(&asked, so_far->offsets, NULL);
}

static gtree_status place_rows(problem *rows, const tape *self, const uint8_t *roles, const obstacles *around,
                               uint64_t *offsets, ranges *written) {
    const uint32_t buffers = (uint32_t)self->buffers.count;
    const ranges *taken = &around->taken;
    for (size_t i = 0; i < taken->count; i++)
        add_row(rows, 0, (int64_t)self->commands.count + 2, taken->items[i].end - taken->items[i].start,
                taken->items[i].start);
    for (size_t i = 0; i < around->donations.count; i++) {
        const donation *given = &around->donations.items[i];
        add_row(rows, 0, (int64_t)self->buffers.items[given->input].last + 2,
                given->place.end - given->place.start, given->place.start);
    }
    const size_t fixed = rows->count;
    for (uint32_t i = 0; i < buffers; i++)
        if (roles[i] == ROLE_OUTPUT) add_buffer_row(rows, self, roles, i);
    GTREE_TRY(solve(rows, fixed));
    const size_t with_outputs = rows->count;
    for (uint32_t i = 0; i < buffers; i++)
        if ((roles[i] == ROLE_TEMPORARY || roles[i] == ROLE_COPIED) && !is_taken_over(self, roles, i))
            add_buffer_row(rows, self, roles, i);
    GTREE_TRY(solve(rows, with_outputs));

    for (uint32_t i = 0; i < buffers; i++)
        if (roles[i] != ROLE_ELSEWHERE) offsets[i] = rows->offsets[rows->rows[i]];
    written->count = 0;
    GTREE_TRY(ARRAY_RESERVE(*written, rows->count - fixed));
    for (size_t row = fixed; row < rows->count; row++)
        written->items[written->count++] = (range){rows->offsets[row], rows->offsets[row] + rows->sizes[row]};
    ranges_coalesce(written);
    return GTREE_OK;
}

gtree_status place_tape(const tape *self, const uint8_t *roles, const obstacles *around, uint64_t *offsets,
                        ranges *written) {
    const size_t most = around->taken.count + self->buffers.count;
    uint64_t *room;
    TRY_ALLOCATE(room, 5 * most);
    problem rows = {(int64_t *)room, (int64_t *)room + most, room + 2 * most, room + 3 * most,
                    (uint32_t *)(room + 4 * most)};
    const gtree_status status = place_rows(&rows, self, roles, around, offsets, written);
    host_free(room);
    return status;
}
