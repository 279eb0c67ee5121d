#include "base/escape.h"

#include <stdint.h>
#include <string.h>

/* The length of the printable character at `text`, or 0 if there is none. */
static size_t character_length(const unsigned char *text) {
    if (text[0] < 0x80) return text[0] >= ' ' && text[0] != 0x7f;
    static const uint32_t lowest[] = {0, 0, 0xa0, 0x800, 0x10000};
    const size_t length = text[0] >= 0xf8   ? 0
                          : text[0] >= 0xf0 ? 4
                          : text[0] >= 0xe0 ? 3
                          : text[0] >= 0xc0 ? 2
                                            : 0;
    uint32_t code = text[0] & (0x7fU >> length);
    for (size_t i = 1; i < length; i++) {
        if ((text[i] & 0xc0) != 0x80) return 0;
        code = code << 6 | (text[i] & 0x3fU);
    }
    const int is_character = code <= 0x10ffff && (code < 0xd800 || code > 0xdfff) && (code | 1) != 0xffff;
    return code >= lowest[length] && is_character ? length : 0;
}

void escape_text(escape_style style, const char *text, char *escaped, size_t size) {
    size_t used = 0;
    while (*text) {
        const size_t length = character_length((const unsigned char *)text);
        const char *replacement = NULL;
        if (!length) replacement = "?";
        if (*text == '"') replacement = "\\\"";
        if (*text == '\\') replacement = "\\\\";
        if (*text == '&' && style == ESCAPE_DOT) replacement = "&amp;";
        const size_t written = replacement ? strlen(replacement) : length;
        if (used + written >= size) break;
        memcpy(escaped + used, replacement ? replacement : text, written);
        used += written;
        text += length ? length : 1;
    }
    escaped[used] = '\0';
}
