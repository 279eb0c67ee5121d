/* Gives the pool's memory back to the device and takes it again, without losing a recording or a result.
 *
 * Meanwhile the results wait in host memory, and every offset in the pool keeps its meaning. Mappings return
 * to their addresses, so their graphs are kept. Segments return anywhere, so each recording is bound to the
 * new addresses, and builds its graphs again in its next call. A chunk that holds a pinned result stays. */
#ifndef GTREE_TREE_SLEEP_H
#define GTREE_TREE_SLEEP_H

#include "tree/tree.h"

/* After a failure of either, the tree is as it was. */
gtree_status tree_sleep(tree *self);
gtree_status tree_wake(tree *self);

/* For a tree that sleeps already. It gives back the chunks whose pinned results have died since. */
gtree_status tree_sleep_again(tree *self);

/* For a stream that is destroyed while it sleeps. Each saved result gets a block of its own, or loses its
 * value if that fails. */
void tree_restore_results_elsewhere(tree *self);

#endif
