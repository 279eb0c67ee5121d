/* Keeps a host's names text inside a quoted string of another language. */
#ifndef GTREE_BASE_ESCAPE_H
#define GTREE_BASE_ESCAPE_H

#include <stddef.h>

typedef enum escape_style { ESCAPE_JSON, ESCAPE_DOT } escape_style;

/* Writes valid UTF-8 and a NUL, cut short if need be. Control characters and broken sequences become '?'. */
void escape_text(escape_style style, const char *text, char *escaped, size_t size);

#endif
