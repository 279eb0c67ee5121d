/* Converts a file's bytes to UTF-8. */
#include "plan/encoding.h"

#include <iconv.h>
#include <stdlib.h>
#include <string.h>

enum { MAX_GROWTH = 3, HIGHEST_LEAD_BYTE = 0xf4 };

static bool starts_with(const void *bytes, size_t size, const char *mark) {
    return size >= strlen(mark) && !memcmp(bytes, mark, strlen(mark));
}

/* `text` has room for MAX_GROWTH * size + 1 bytes. */
static bool convert(const char *encoding, const void *bytes, size_t size, char *text) {
    iconv_t converter = iconv_open("UTF-8", encoding);
    if (converter == (iconv_t)-1) return false;
    char *in = (char *)bytes;
    char *out = text;
    size_t room = MAX_GROWTH * size;
    const bool converted = iconv(converter, &in, &size, &out, &room) != (size_t)-1;
    iconv_close(converter);
    *out = '\0';
    /* iconv lets through code points beyond Unicode's last. */
    const unsigned char *at = (const unsigned char *)text;
    while (*at && (*at < HIGHEST_LEAD_BYTE || (*at == HIGHEST_LEAD_BYTE && at[1] < 0x90))) at++;
    return converted && (const char *)at == out;
}

gtree_status decode_text(const void *bytes, size_t size, char **text) {
    *text = calloc(size + 1, MAX_GROWTH);
    if (!*text) return gtree_fail(GTREE_OUT_OF_MEMORY, "out of memory");
    if (!size) return GTREE_OK;
    const bool wide = starts_with(bytes, size, "\xff\xfe") || starts_with(bytes, size, "\xfe\xff");
    if (starts_with(bytes, size, "\xef\xbb\xbf")) {
        bytes = (const char *)bytes + 3;
        size -= 3;
    }
    if (wide ? convert("UTF-16", bytes, size, *text)
             : convert("UTF-8", bytes, size, *text) || convert("WINDOWS-1252", bytes, size, *text))
        return GTREE_OK;
    return gtree_fail(GTREE_INVALID_ARGUMENT, "this is not a text file in UTF-8, UTF-16 or Windows-1252; "
                                              "save it as CSV in UTF-8");
}
