/* Gives pool memory back to the device. */
#ifndef GTREE_TREE_SHRINK_H
#define GTREE_TREE_SHRINK_H

#include "tree/tree.h"

/* Live results always keep their memory, as do the busy node and every node of a frozen stream. */
typedef enum kept_nodes { KEEP_NO_OTHERS, KEEP_PREPARED, KEEP_ALL } kept_nodes;

/* Gives back the chunks that nothing needs, and evicts the nodes that use them. It waits for the stream. */
gtree_status tree_shrink_pool(tree *self, kept_nodes kept);

/* The bytes that tree_shrink_pool would keep. */
gtree_status tree_needed_bytes(const tree *self, kept_nodes kept, uint64_t *bytes);

/* Shrinks the pool because the device is full, moving results if it must. Says whether that freed anything.
 */
bool tree_give_back_memory(tree *self);

#endif
