/* The picture of a plan. Every box has its id as a tooltip, and as a label where that fits. */
#include "plan/svg.h"

#include <inttypes.h>
#include <string.h>

enum { LEFT = 90, TOP = 44, WIDTH = 1060, HEIGHT = 620, MARGIN = 50, MAX_TICKS = 8 };
enum { LABEL_HEIGHT = 11, LABEL_LETTER_WIDTH = 6 };

typedef struct canvas {
    FILE *out;
    int64_t start;
    uint64_t duration; /* Not zero. */
    uint64_t bytes;    /* Not zero. */
} canvas;

static double x_of(const canvas *page, int64_t time) {
    return LEFT + WIDTH * (double)((uint64_t)time - (uint64_t)page->start) / (double)page->duration;
}

static double y_of(const canvas *page, uint64_t offset) {
    return TOP + HEIGHT - HEIGHT * (double)offset / (double)page->bytes;
}

/* XML has no way to write most control characters, U+FFFE or U+FFFF, so they become spaces. */
static void write_escaped(FILE *out, const char *text) {
    for (; *text; text++) {
        const bool forbidden = !strncmp(text, "\xef\xbf\xbe", 3) || !strncmp(text, "\xef\xbf\xbf", 3);
        if (forbidden) text += 2;
        switch (*text) {
        case '&': fputs("&amp;", out); break;
        case '<': fputs("&lt;", out); break;
        case '>': fputs("&gt;", out); break;
        default: fputc(forbidden || (unsigned char)*text < ' ' ? ' ' : *text, out);
        }
    }
}

static void draw_offset_axis(const canvas *page) {
    static const char *const units[] = {"B", "KiB", "MiB", "GiB", "TiB", "PiB", "EiB"};
    int shift = 0;
    while (page->bytes >> shift > MAX_TICKS) shift++;
    for (uint64_t tick = 0; tick <= page->bytes >> shift; tick++) {
        const double y = y_of(page, tick << shift);
        fprintf(page->out,
                "<path d='M%d %.1fh%d' stroke='#ddd'/>"
                "<text x='%d' y='%.1f' text-anchor='end'>%" PRIu64 " %s</text>\n",
                LEFT - 4, y, WIDTH + 4, LEFT - 8, y + 4, tick << shift % 10, units[shift / 10]);
    }
    fprintf(page->out, "<text transform='translate(16 %d) rotate(-90)' text-anchor='middle'>offset</text>\n",
            TOP + HEIGHT / 2);
}

static void draw_time_axis(const canvas *page) {
    uint64_t step = 1; /* 1, 2, 5, 10, 20, ... */
    for (int i = 0; page->duration / step > MAX_TICKS; i++) step = i % 3 == 1 ? step / 2 * 5 : step * 2;
    const int64_t past = page->start % (int64_t)step;
    const uint64_t first = past > 0 ? step - (uint64_t)past : (uint64_t)-past;
    for (uint64_t tick = 0; tick <= (page->duration - first) / step; tick++) {
        const int64_t time = (int64_t)((uint64_t)page->start + first + tick * step);
        const double x = x_of(page, time);
        fprintf(page->out,
                "<path d='M%.1f %dv5' stroke='#333'/><text x='%.1f' y='%d' text-anchor='middle'>%" PRId64
                "</text>\n",
                x, TOP + HEIGHT, x, TOP + HEIGHT + 19, time);
    }
    fprintf(page->out, "<text x='%d' y='%d' text-anchor='middle'>time</text>\n", LEFT + WIDTH / 2,
            TOP + HEIGHT + 39);
}

static void draw_buffer(const canvas *page, const lifetimes *table, size_t i, uint64_t offset) {
    static const char *const colours[] = {"#9ecae1", "#fdc692", "#a8dba0", "#f4a9a8",
                                          "#c9b8e0", "#f3e38d", "#9fdcd3"};
    const double x = x_of(page, table->lower[i]);
    const double y = y_of(page, offset + table->sizes[i]);
    const double width = x_of(page, table->upper[i]) - x;
    const double height = y_of(page, offset) - y;
    fprintf(page->out, "<rect x='%.3f' y='%.3f' width='%.3f' height='%.3f' fill='%s'%s><title>", x, y, width,
            height, colours[i % (sizeof colours / sizeof *colours)],
            width > 1 && height > 1 ? " stroke='#444' stroke-width='.4'" : "");
    write_escaped(page->out, table->ids[i]);
    fprintf(page->out,
            ": %" PRIu64 " bytes at %" PRIu64 ", live on [%" PRId64 ", %" PRId64 ")</title></rect>\n",
            table->sizes[i], offset, table->lower[i], table->upper[i]);
    if (height < LABEL_HEIGHT || width < (double)(strlen(table->ids[i]) * LABEL_LETTER_WIDTH + 2)) return;
    fprintf(page->out, "<text class='id' x='%.1f' y='%.1f'>", x + width / 2, y + height / 2 + 3.5);
    write_escaped(page->out, table->ids[i]);
    fputs("</text>\n", page->out);
}

void svg_write(FILE *out, const lifetimes *table, const uint64_t *offsets,
               const gtree_plan_summary *summary) {
    canvas page = {out, table->count ? table->lower[0] : 0, 1,
                   summary->total_bytes ? summary->total_bytes : 1};
    int64_t end = page.start;
    for (size_t i = 0; i < table->count; i++) {
        if (table->lower[i] < page.start) page.start = table->lower[i];
        if (table->upper[i] > end) end = table->upper[i];
    }
    if (end > page.start) page.duration = (uint64_t)end - (uint64_t)page.start;

    fprintf(out,
            "<svg xmlns='http://www.w3.org/2000/svg' viewBox='0 0 %d %d' font-family='sans-serif' "
            "font-size='12' style='background:white'>\n"
            "<style>.id{font:10px monospace;font-size:10px;text-anchor:middle;pointer-events:none}</style>\n"
            "<text x='%d' y='26' font-size='15'>%zu buffers in %" PRIu64 " bytes. The dashed line is the "
            "lower bound, %" PRIu64 " bytes.</text>\n",
            LEFT + WIDTH + MARGIN, TOP + HEIGHT + MARGIN, LEFT, table->count, summary->total_bytes,
            summary->lower_bound);
    draw_offset_axis(&page);
    draw_time_axis(&page);
    for (size_t i = 0; i < table->count; i++) draw_buffer(&page, table, i, offsets[i]);
    fprintf(out,
            "<path d='M%d %dv%dh%d' fill='none' stroke='#333'/>\n"
            "<path d='M%d %.1fh%d' stroke='#c00' stroke-dasharray='6 4'/>\n</svg>\n",
            LEFT, TOP, HEIGHT, WIDTH, LEFT, y_of(&page, summary->lower_bound), WIDTH);
}
