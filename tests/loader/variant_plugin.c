/* The template plugin, changed as the name of its file says. The tests copy it under each name. */
#include <graphtree/plugin.h>

#include <dlfcn.h>
#include <stdio.h>
#include <string.h>

const gtree_plugin *template_entry(const gtree_host *host);

static const gtree_host *host;
static char name[32];

/* Each struct is followed by bytes that are no valid value, which a host must not use. */
static struct {
    gtree_backend known;
    unsigned char beyond[64];
} backend;

static struct {
    gtree_plugin known;
    unsigned char beyond[64];
} plugin;

static void cut(void *object, size_t whole, size_t size) {
    memset((char *)object + size, 0xff, whole - size);
    *(size_t *)object = size;
}

static void destroy_graph(void *device, void *graph) {
    (void)device, (void)graph;
}

/* Not what relu computes, so that a test can tell whose it ran. */
static gtree_status emit_marker(const gtree_op_context *context) {
    return host->fill(context->stream, context->outputs[0], gtree_real(42));
}

static bool is(const char *variant) {
    return strcmp(name, variant) == 0;
}

static void vary(void) {
    static const gtree_op_implementation relu = {GTREE_SIZED(gtree_op_implementation), "nn.relu", "vendor",
                                                 .emit = emit_marker};
    static const gtree_op_implementation *const implementations[] = {&relu, NULL};
    if (is("major")) plugin.known.abi_major++;
    if (is("no_slot")) backend.known.synchronize = NULL;
    if (is("half_group")) backend.known.destroy_graph = destroy_graph;
    if (is("repeats_cpu")) backend.known.name = "cpu";
    if (is("repeats_good")) backend.known.name = "good";
    if (is("vendor")) plugin.known.implementations = implementations;
    if (is("too_short")) cut(&backend, sizeof backend, offsetof(gtree_backend, launch));
    if (is("shorter")) {
        cut(&backend, sizeof backend, offsetof(gtree_backend, unload_kernel));
        cut(&plugin, sizeof plugin, offsetof(gtree_plugin, ops));
    }
    if (is("longer")) {
        memset(backend.beyond, 0xff, sizeof backend.beyond);
        memset(plugin.beyond, 0xff, sizeof plugin.beyond);
        backend.known.struct_size = sizeof backend;
        plugin.known.struct_size = sizeof plugin;
        plugin.known.abi_minor++;
    }
}

const gtree_plugin *gtree_plugin_entry(const gtree_host *services) {
    static const gtree_backend *const backends[] = {&backend.known, NULL};
    Dl_info self;
    if (!dladdr(name, &self) || sscanf(strrchr(self.dli_fname, '/'), "/%31[^.]", name) != 1 || is("declines"))
        return NULL;
    host = services;
    backend.known = *template_entry(services)->backends[0];
    backend.known.name = name;
    plugin.known = (gtree_plugin){GTREE_PLUGIN_HEAD, backends};
    vary();
    return &plugin.known;
}
