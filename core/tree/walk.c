/* Shows the tree: node by node, or as Graphviz DOT. */
#include "base/escape.h"
#include "tree/tree.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>

static gtree_node_info describe(node *each) {
    each->depth = each->parent ? each->parent->depth + 1 : 0;
    gtree_node_info info = {
        GTREE_SIZED(gtree_node_info),
        .id = each->id,
        .parent = each->parent ? each->parent->id : 0,
        .next = each->next ? each->next->id : 0,
        .depth = each->depth,
        .name = each->variant->routine->name,
        .reason = each->reason ? each->reason : "",
        .commands = each->variant->tape->commands.count,
        .replays = each->replays,
        .written_bytes = ranges_bytes(&each->written),
    };
    for (size_t i = 0; i < each->pieces.count; i++) info.graphs += each->pieces.items[i].graph != NULL;
    for (size_t i = 0; i < each->variant->tape->results.count; i++)
        if (each->slots[i]) info.output_bytes += each->slots[i]->place.end - each->slots[i]->place.start;
    return info;
}

gtree_status gtree_stream_walk(gtree_stream *stream, void (*visit)(void *user, const gtree_node_info *info),
                               void *user) {
    REQUIRE(stream);
    REQUIRE(visit);
    for (size_t i = 0; i < stream->tree->nodes.count; i++) {
        const gtree_node_info info = describe(stream->tree->nodes.items[i]);
        visit(user, &info);
    }
    return GTREE_OK;
}

typedef struct writer {
    void (*write)(void *user, const char *text, size_t size);
    void *user;
} writer;

__attribute__((format(printf, 2, 3))) static void print(const writer *to, const char *format, ...) {
    char text[2 * MESSAGE_SIZE];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    to->write(to->user, text, strlen(text));
}

typedef struct size_text {
    char text[32];
} size_text;

static size_text describe_size(uint64_t bytes) {
    static const char *const units[] = {"B", "KiB", "MiB", "GiB"};
    size_t unit = 0;
    while (unit < 3 && bytes >> (10 * unit) >= 10240) unit++;
    size_text size;
    snprintf(size.text, sizeof size.text, "%" PRIu64 " %s", bytes >> (10 * unit), units[unit]);
    return size;
}

static void draw(const writer *to, node *each) {
    const gtree_node_info info = describe(each);
    const size_t name_length = strlen(info.name);
    const bool is_prefixed =
        strncmp(info.reason, info.name, name_length) == 0 && strncmp(info.reason + name_length, ": ", 2) == 0;
    char name[256], reason[MESSAGE_SIZE];
    escape_text(ESCAPE_DOT, info.name, name, sizeof name);
    escape_text(ESCAPE_DOT, info.reason + (is_prefixed ? name_length + 2 : 0), reason, sizeof reason);
    print(to,
          "  n%" PRIu64 " [label=\"%s\\n%" PRIu64 " replays of %" PRIu64
          " commands\\nwrites %s, leaves %s\"];\n",
          info.id, name, info.replays, info.commands, describe_size(info.written_bytes).text,
          describe_size(info.output_bytes).text);
    print(to, "  n%" PRIu64 " -> n%" PRIu64 " [label=\" %s \"];\n", info.parent, info.id, reason);
    if (each->next && each->next->parent != each)
        print(to, "  n%" PRIu64 " -> n%" PRIu64 " [style=dashed, color=gray50, constraint=false];\n", info.id,
              info.next);
}

gtree_status gtree_stream_write_dot(gtree_stream *stream,
                                    void (*write)(void *user, const char *text, size_t size), void *user) {
    REQUIRE(stream);
    REQUIRE(write);
    const writer to = {write, user};
    print(&to, "digraph graphtree {\n  node [shape=box, style=\"rounded,filled\", fillcolor=\"#eef4fb\", "
               "fontname=Helvetica, fontsize=11];\n"
               "  edge [fontname=Helvetica, fontsize=10];\n");
    print(&to, "  n0 [label=\"%s\\npool of %s\", fillcolor=\"#f2f2f2\"];\n", stream->device->name,
          describe_size(stream->tree->pool.bytes).text);
    for (size_t i = 0; i < stream->tree->nodes.count; i++) draw(&to, stream->tree->nodes.items[i]);
    print(&to, "}\n");
    return GTREE_OK;
}
