/* The backends that are linked into the core. They use the same interface as any plugin. */
#ifndef GTREE_BACKENDS_BUILT_IN_H
#define GTREE_BACKENDS_BUILT_IN_H

#include <graphtree/plugin.h>

const gtree_plugin *cpu_plugin_entry(const gtree_host *host);
const gtree_plugin *meta_plugin_entry(const gtree_host *host);

#endif
