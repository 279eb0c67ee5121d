/* The template backend with graphs and a fill added, and one fault, which CHECK_FAULT names. Without a fault
 * it is correct, so that each failure comes from the fault alone. */
#include <graphtree/plugin.h>

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

const gtree_plugin *template_entry(const gtree_host *host);

static const gtree_host *host;
static const gtree_backend *sound;
static const char *fault;

static bool has(const char *name) {
    return strcmp(fault, name) == 0;
}

/* With "early_synchronize", a download arrives only at the next copy. */
static gtree_buffer late_to, late_from;

static gtree_status copy(void *device, void *stream, const gtree_buffer *to, const gtree_buffer *from) {
    gtree_buffer target = *to, source = *from;
    if (has("copy_offsets")) target.offset = source.offset = 0;
    if (late_to.size) GTREE_TRY(sound->copy(device, stream, &late_to, &late_from));
    late_to.size = 0;
    if (!has("early_synchronize") || to->memory) return sound->copy(device, stream, &target, &source);
    late_to = target;
    late_from = source;
    return GTREE_OK;
}

/* A command and what it points to. The checks' commands are small. */
typedef struct saved {
    gtree_command command;
    gtree_buffer buffers[2];
    void *values[4];
    uint32_t sizes[4];
    _Alignas(16) char bytes[4][sizeof(gtree_buffer) + 8];
} saved;

static void save(saved *self, const gtree_command *command) {
    self->command = *command;
    self->command.buffers =
        memcpy(self->buffers, command->buffers, command->buffer_count * sizeof(gtree_buffer));
    self->command.sizes = memcpy(self->sizes, command->sizes, command->argument_count * sizeof(uint32_t));
    self->command.values = self->values;
    for (uint32_t i = 0; i < command->argument_count; i++)
        self->values[i] = memcpy(self->bytes[i], command->values[i],
                                 self->sizes[i] ? self->sizes[i] : sizeof(gtree_buffer));
}

static gtree_status launch(void *device, void *stream, const gtree_command *command) {
    if (has("crash")) abort();
    if (has("exit")) _exit(EXIT_SUCCESS);
    while (has("hang")) pause();
    saved changed;
    save(&changed, command);
    for (uint32_t i = 0; i < command->argument_count && has("launch_offsets"); i++)
        if (!command->sizes[i]) ((gtree_buffer *)changed.values[i])->offset = 0;
    if (has("flat_grid")) changed.command.shape.grid[2] = 1;
    return sound->launch(device, stream, &changed.command);
}

static gtree_status fill(void *device, void *stream, const gtree_command *command) {
    const gtree_buffer pattern = {command->values[1], .size = has("byte_fill") ? 1 : command->sizes[1]};
    gtree_buffer part = command->buffers[0];
    const uint64_t end = part.offset + part.size;
    for (part.size = pattern.size; part.offset < end; part.offset += part.size)
        GTREE_TRY(sound->copy(device, stream, &part, &pattern));
    return GTREE_OK;
}

typedef struct command_list {
    size_t count;
    saved steps[];
} command_list;

static gtree_status build_graph(void *device, void *stream, const gtree_command *const *commands,
                                size_t count, size_t *culprit, void **graph) {
    (void)device, (void)stream;
    if (has("short_graphs") && count > 1) {
        *culprit = 1;
        return host->fail(GTREE_DEVICE_ERROR, "the graph is too long");
    }
    command_list *self = malloc(sizeof *self + count * sizeof(saved));
    if (!self) return host->fail(GTREE_OUT_OF_MEMORY, "no memory for a graph");
    self->count = count;
    for (size_t i = 0; i < count; i++) {
        save(&self->steps[i], commands[i]);
        if (has("late_arguments")) self->steps[i].command.values = commands[i]->values;
    }
    *graph = self;
    return GTREE_OK;
}

static gtree_status launch_graph(void *device, void *stream, void *graph) {
    const command_list *self = graph;
    for (size_t i = 0; i < self->count; i++) {
        const gtree_command *command = &self->steps[i].command;
        if (command->kind == GTREE_COMMAND_LAUNCH) GTREE_TRY(launch(device, stream, command));
        if (command->kind == GTREE_COMMAND_FILL && !has("graph_drops_fills"))
            GTREE_TRY(fill(device, stream, command));
        if (command->kind == GTREE_COMMAND_COPY)
            GTREE_TRY(copy(device, stream, command->buffers, command->buffers + 1));
    }
    return GTREE_OK;
}

static void destroy_graph(void *device, void *graph) {
    (void)device;
    free(graph);
}

/* With "own_format", the code is a list of names, each of which stands for a kernel that does nothing. */
static void do_nothing(void *const *arguments, const gtree_launch_shape *shape) {
    (void)arguments, (void)shape;
}

static gtree_status load_listed(void *device, const gtree_kernel_desc *desc, void *sibling, void **kernel) {
    if (!memmem(desc->code, desc->code_size, desc->name, strlen(desc->name)))
        return host->fail(GTREE_NOT_FOUND, "%s is not listed", desc->name);
    return sound->load_kernel(
        device, &(gtree_kernel_desc){GTREE_SIZED(gtree_kernel_desc), "c", desc->name, .function = do_nothing},
        sibling, kernel);
}

const gtree_plugin *gtree_plugin_entry(const gtree_host *services) {
    static gtree_backend backend;
    static const gtree_backend *const backends[] = {&backend, NULL};
    static const gtree_plugin plugin = {GTREE_PLUGIN_HEAD, backends};
    static const char *const own_format[] = {"own", NULL};
    host = services;
    fault = getenv("CHECK_FAULT");
    if (!fault) fault = "";
    if (has("crash_at_entry")) abort();
    sound = template_entry(services)->backends[0];
    backend = *sound;
    backend.name = "faulty";
    if (has("own_format")) backend.formats = own_format;
    if (has("own_format")) backend.load_kernel = load_listed;
    backend.copy = copy;
    backend.launch = launch;
    backend.fill = fill;
    backend.build_graph = build_graph;
    backend.launch_graph = launch_graph;
    backend.destroy_graph = destroy_graph;
    return &plugin;
}
