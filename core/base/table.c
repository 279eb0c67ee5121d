#include "base/table.h"

#include <string.h>

uint64_t hash_bytes(uint64_t hash, const void *bytes, size_t size) {
    for (size_t at = 0; at < size; at += sizeof(uint64_t)) {
        uint64_t word = 0;
        memcpy(&word, (const char *)bytes + at, MIN(size - at, sizeof word));
        hash = hash_word(hash, word);
    }
    return hash_word(hash, size);
}

static void place(table *map, table_entry entry) {
    size_t at = hash_word(0, entry.key);
    while (map->entries[at & (map->capacity - 1)].value) at++;
    map->entries[at & (map->capacity - 1)] = entry;
    map->count++;
}

gtree_status table_reserve(table *map, size_t count) {
    if (count * 2 <= map->capacity) return GTREE_OK;
    table grown = {.capacity = 8};
    while (grown.capacity < count * 2) grown.capacity *= 2;
    TRY_ALLOCATE(grown.entries, grown.capacity);
    for (size_t i = 0; i < map->capacity; i++)
        if (map->entries[i].value) place(&grown, map->entries[i]);
    host_free(map->entries);
    *map = grown;
    return GTREE_OK;
}

gtree_status table_insert(table *map, uint64_t key, void *value) {
    GTREE_TRY(table_reserve(map, map->count + 1));
    place(map, (table_entry){key, value});
    return GTREE_OK;
}

void table_remove(table *map, uint64_t key, const void *value) {
    if (!map->count) return;
    const size_t mask = map->capacity - 1;
    size_t hole = hash_word(0, key) & mask;
    for (; map->entries[hole].key != key || map->entries[hole].value != value; hole = (hole + 1) & mask)
        if (!map->entries[hole].value) return;
    /* Pull back each later entry whose probe sequence passes over the hole. */
    for (size_t at = (hole + 1) & mask; map->entries[at].value; at = (at + 1) & mask) {
        const size_t home = hash_word(0, map->entries[at].key) & mask;
        if (((at - home) & mask) < ((at - hole) & mask)) continue;
        map->entries[hole] = map->entries[at];
        hole = at;
    }
    map->entries[hole] = (table_entry){0};
    map->count--;
}

void table_clear(table *map) {
    if (map->count) memset(map->entries, 0, map->capacity * sizeof *map->entries);
    map->count = 0;
}

void table_free(table *map) {
    host_free(map->entries);
    *map = (table){0};
}
