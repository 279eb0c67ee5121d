/* `graphtree plan`: reads lifetimes, plans them and prints the offsets. */
#include "commands.h"
#include "plan/number.h"
#include "plan/svg.h"

#include <csv.h>
#include <errno.h>
#include <getopt.h>
#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

static const char usage[] =
    "Usage: graphtree plan [--align N] [--seconds S] [--svg OUT] FILE\n\n"
    "FILE, or - for standard input, is CSV with the columns id,lower,upper,size. A buffer is live on\n"
    "[lower, upper). Prints the rows with an offset column, and a summary on standard error.\n\n"
    "  --align N    make every offset a multiple of N bytes (default 1)\n"
    "  --seconds S  search up to S seconds for a smaller plan (default 0: quick and deterministic)\n"
    "  --svg OUT    draw time against offset in the file OUT\n";

typedef struct settings {
    uint64_t alignment;
    double seconds;
    const char *svg_path;
    const char *path;
    bool help;
} settings;

static gtree_status read_alignment(const char *text, uint64_t *alignment) {
    whole_number number = {0};
    if (number_read(text, false, &number) || number.negative || !number.magnitude)
        return gtree_fail(GTREE_INVALID_ARGUMENT, "--align is '%s'; give a whole number of bytes, 1 or more",
                          text);
    *alignment = number.magnitude;
    return GTREE_OK;
}

static gtree_status read_seconds(const char *text, double *seconds) {
    char *end = NULL;
    *seconds = strtod(text, &end);
    if (end != text && !*end && isfinite(*seconds) && *seconds >= 0) return GTREE_OK;
    return gtree_fail(GTREE_INVALID_ARGUMENT, "--seconds is '%s'; give a number such as 0, 0.5 or 5", text);
}

static gtree_status read_settings(int argc, char **argv, settings *chosen) {
    static const struct option options[] = {{"align", required_argument, NULL, 'a'},
                                            {"seconds", required_argument, NULL, 's'},
                                            {"svg", required_argument, NULL, 'v'},
                                            {"help", no_argument, NULL, 'h'},
                                            {0}};
    for (int option; (option = getopt_long(argc, argv, ":h", options, NULL)) != -1;) {
        switch (option) {
        case 'a': GTREE_TRY(read_alignment(optarg, &chosen->alignment)); break;
        case 's': GTREE_TRY(read_seconds(optarg, &chosen->seconds)); break;
        case 'v': chosen->svg_path = optarg; break;
        case 'h': chosen->help = true; return GTREE_OK;
        case ':': return gtree_fail(GTREE_INVALID_ARGUMENT, "%s needs a value", argv[optind - 1]);
        default:
            if (optopt) return gtree_fail(GTREE_INVALID_ARGUMENT, "there is no option '-%c'", optopt);
            return gtree_fail(GTREE_INVALID_ARGUMENT, "there is no option '%s'", argv[optind - 1]);
        }
    }
    chosen->path = argv[optind];
    if (argc - optind == 1) return GTREE_OK;
    return gtree_fail(GTREE_INVALID_ARGUMENT, "give one FILE, not %d", argc - optind);
}

static gtree_status file_error(const char *action, const char *path) {
    return gtree_fail(GTREE_HOST_ERROR, "cannot %s %s: %s", action, path, strerror(errno));
}

static gtree_status read_table(const settings *chosen, lifetimes *table) {
    const bool piped = !strcmp(chosen->path, "-");
    FILE *file = piped ? stdin : fopen(chosen->path, "rb");
    if (!file) return file_error("open", chosen->path);
    /* One byte more than the limit shows that it was passed. Pages that are not read into cost nothing. */
    char *bytes = malloc(LIFETIMES_MAX_BYTES + 1);
    const size_t size = bytes ? fread(bytes, 1, LIFETIMES_MAX_BYTES + 1, file) : 0;
    gtree_status status = GTREE_OK;
    if (!bytes || ferror(file))
        status = file_error("read", chosen->path);
    else if ((status = lifetimes_read(bytes, size, chosen->alignment, table)) != GTREE_OK)
        gtree_fail(status, "%s: %s", piped ? "standard input" : chosen->path, gtree_error_message());
    free(bytes);
    if (!piped) fclose(file);
    return status;
}

static gtree_status draw(const char *path, const lifetimes *table, const uint64_t *offsets,
                         const gtree_plan_summary *summary) {
    FILE *file = fopen(path, "w");
    if (!file) return file_error("create", path);
    svg_write(file, table, offsets, summary);
    const bool failed = ferror(file);
    return fclose(file) || failed ? file_error("write", path) : GTREE_OK;
}

static void print_plan(const lifetimes *table, const uint64_t *offsets, const gtree_plan_summary *summary) {
    puts("id,lower,upper,size,offset");
    for (size_t i = 0; i < table->count; i++) {
        const char *id = table->ids[i];
        if (strpbrk(id, ",\"\r\n"))
            csv_fwrite(stdout, id, strlen(id));
        else
            fputs(id, stdout);
        printf(",%" PRId64 ",%" PRId64 ",%" PRIu64 ",%" PRIu64 "\n", table->lower[i], table->upper[i],
               table->sizes[i], offsets[i]);
    }
    fflush(stdout);
    const uint64_t excess = summary->total_bytes - summary->lower_bound;
    fprintf(stderr,
            "%zu buffers: total %" PRIu64 " bytes, lower bound %" PRIu64 " bytes (%.2f%% over), %zu reused\n",
            table->count, summary->total_bytes, summary->lower_bound,
            excess ? 100 * (double)excess / (double)summary->lower_bound : 0, summary->reused);
}

static gtree_status plan_table(const settings *chosen, const lifetimes *table) {
    uint64_t *offsets = calloc(table->count + 1, sizeof *offsets);
    if (!offsets) return gtree_fail(GTREE_OUT_OF_MEMORY, "out of memory");
    const gtree_plan_problem problem = {GTREE_SIZED(gtree_plan_problem), .count = table->count,
                                        .lower = table->lower,           .upper = table->upper,
                                        .sizes = table->sizes,           .alignment = chosen->alignment,
                                        .seconds = chosen->seconds};
    gtree_plan_summary summary = {GTREE_SIZED(gtree_plan_summary)};
    gtree_status status = gtree_plan(&problem, offsets, &summary);
    if (status == GTREE_OK && chosen->svg_path) status = draw(chosen->svg_path, table, offsets, &summary);
    if (status == GTREE_OK) print_plan(table, offsets, &summary);
    free(offsets);
    return status;
}

int command_plan(int argc, char **argv) {
    settings chosen = {.alignment = 1, .path = "-"};
    if (read_settings(argc, argv, &chosen) != GTREE_OK) {
        fprintf(stderr, "graphtree plan: %s\n`graphtree plan --help` shows the usage.\n",
                gtree_error_message());
        return EXIT_USAGE;
    }
    if (chosen.help) {
        fputs(usage, stdout);
        return EXIT_SUCCESS;
    }
    lifetimes table = {0};
    gtree_status status = read_table(&chosen, &table);
    if (status == GTREE_OK) status = plan_table(&chosen, &table);
    if (status != GTREE_OK) fprintf(stderr, "graphtree plan: %s\n", gtree_error_message());
    lifetimes_free(&table);
    return status == GTREE_OK ? EXIT_SUCCESS : EXIT_FAILURE;
}
