/* Text in the encodings that spreadsheets save. */
#ifndef GTREE_TOOLS_ENCODING_H
#define GTREE_TOOLS_ENCODING_H

#include <graphtree/status.h>

/* Reads UTF-16 that has a byte-order mark, UTF-8, or failing those Windows-1252. `*text` is UTF-8 without
 * a mark, ends at its only zero byte, and is the caller's to free even after a failure. */
gtree_status decode_text(const void *bytes, size_t size, char **text);

#endif
