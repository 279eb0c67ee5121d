/* Fuzzes the CSV reader. Whatever it accepts must also plan and draw. */
#include "plan/svg.h"

#include <stdlib.h>
#include <string.h>

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size);

static void plan_and_draw(const lifetimes *table, uint64_t alignment) {
    uint64_t *offsets = calloc(table->count + 1, sizeof *offsets);
    FILE *sink = fopen("/dev/null", "w");
    const gtree_plan_problem problem = {GTREE_SIZED(gtree_plan_problem),
                                        table->count,
                                        table->lower,
                                        table->upper,
                                        table->sizes,
                                        NULL,
                                        alignment};
    gtree_plan_summary summary = {GTREE_SIZED(gtree_plan_summary)};
    if (!offsets || !sink || gtree_plan(&problem, offsets, &summary) != GTREE_OK) abort();
    svg_write(sink, table, offsets, &summary);
    fclose(sink);
    free(offsets);
}

static void read_table(const void *bytes, size_t size) {
    const uint64_t alignment = 1 + size % 3;
    lifetimes table;
    if (lifetimes_read(bytes, size, alignment, &table) == GTREE_OK) plan_and_draw(&table, alignment);
    lifetimes_free(&table);
}

/* Each input also runs under a header, which the fuzzer would be slow to find. */
int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size) {
    static const char header[] = "id,lower,upper,size\n";
    char *file = malloc(sizeof header + size);
    if (!file) abort();
    memcpy(stpcpy(file, header), bytes, size);
    read_table(bytes, size);
    read_table(file, strlen(header) + size);
    free(file);
    return 0;
}
