/* Reading any file as a sequence of symbols, and printing any bytes safely. */
#include "text.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <wchar.h>
#include <wctype.h>

enum { LIMIT_MIB = 256, HELD_OUT_SHARE = 20, LEAST_HELD_OUT = 100 };

/* The file may be a pipe, so its size is found by reading it. */
static gtree_status read_all(FILE *file, const char *path, corpus *text, size_t *size) {
    for (size_t capacity = 65536; capacity <= (size_t)LIMIT_MIB << 20; capacity *= 2) {
        unsigned char *grown = realloc(text->symbols, capacity);
        if (!grown) return gtree_fail(GTREE_OUT_OF_MEMORY, "no memory to read %s; give a shorter text", path);
        text->symbols = grown;
        *size += fread(grown + *size, 1, capacity - *size, file);
        if (ferror(file)) return gtree_fail(GTREE_HOST_ERROR, "cannot read %s: %s", path, strerror(errno));
        if (*size == 0) return gtree_fail(GTREE_HOST_ERROR, "%s is empty; give a file with some text", path);
        if (*size < capacity) return GTREE_OK;
    }
    return gtree_fail(GTREE_HOST_ERROR, "%s holds %d MiB or more; give a shorter text", path, LIMIT_MIB);
}

static void encode(corpus *text, size_t size) {
    size_t counts[BYTE_VALUES] = {0}, most = 0;
    unsigned char symbol_of[BYTE_VALUES] = {0};
    for (size_t i = 0; i < size; i++) counts[text->symbols[i]]++;
    for (int byte = 0; byte < BYTE_VALUES; byte++) {
        if (!counts[byte]) continue;
        if (counts[byte] > most) {
            most = counts[byte];
            text->commonest = text->alphabet;
        }
        symbol_of[byte] = (unsigned char)text->alphabet;
        text->byte_of[text->alphabet++] = (unsigned char)byte;
    }
    for (size_t i = 0; i < size; i++) text->symbols[i] = symbol_of[text->symbols[i]];
    const size_t held = size / HELD_OUT_SHARE >= LEAST_HELD_OUT ? size / HELD_OUT_SHARE : 0;
    text->training = (passage){text->symbols, size - held};
    text->held_out = held ? (passage){text->symbols + size - held, held} : text->training;
}

gtree_status text_load(const char *path, corpus *text) {
    FILE *file = fopen(path, "rb");
    if (!file) return gtree_fail(GTREE_HOST_ERROR, "cannot open %s: %s", path, strerror(errno));
    size_t size = 0;
    const gtree_status status = read_all(file, path, text, &size);
    fclose(file);
    if (status == GTREE_OK) encode(text, size);
    return status;
}

void text_destroy(corpus *text) {
    free(text->symbols);
}

void text_print(FILE *file, const void *bytes, size_t size, char newline) {
    const char *text = bytes;
    for (size_t at = 0; at < size;) {
        mbstate_t state = {0};
        wchar_t character = 0;
        const size_t length = mbrtowc(&character, text + at, size - at, &state);
        if (length >= 1 && length <= size - at && iswprint((wint_t)character)) {
            fwrite(text + at, 1, length, file);
            at += length;
        } else {
            const char byte = text[at++];
            fputc(byte == '\n' ? newline : byte == '\t' || byte == '\r' ? ' ' : '?', file);
        }
    }
}
