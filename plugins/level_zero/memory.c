/* Memory and copies. A copy reads its source when it runs, so an upload goes through pinned pages. */
#include "backend.h"

#include <inttypes.h>

enum { ALIGNMENT = 256, PAGE_BYTES = 512 << 10 };

gtree_status allocate_device(void *handle, uint64_t size, void **memory) {
    const struct device *device = handle;
    const ze_device_mem_alloc_desc_t desc = {ZE_STRUCTURE_TYPE_DEVICE_MEM_ALLOC_DESC};
    return check(ze.MemAllocDevice(device->context, &desc, size, ALIGNMENT, device->handle, memory),
                 "allocate %" PRIu64 " bytes", size);
}

gtree_status allocate_host(void *handle, uint64_t size, void **memory) {
    const struct device *device = handle;
    const ze_host_mem_alloc_desc_t desc = {ZE_STRUCTURE_TYPE_HOST_MEM_ALLOC_DESC};
    return check(ze.MemAllocHost(device->context, &desc, size, ALIGNMENT, memory),
                 "pin %" PRIu64 " bytes of host memory", size);
}

void free_memory(void *handle, void *memory, uint64_t size) {
    const struct device *device = handle;
    (void)size;
    ze.MemFree(device->context, memory);
}

/* Waits only if the next page is still in flight. */
static ze_result_t turn_page(struct device *device, struct stream *stream) {
    const size_t index = (stream->page + 1) % STAGING_PAGES;
    struct page *next = &stream->pages[index];
    if (next->drained) ZE_TRY(ze.EventHostSynchronize(next->drained->event, FOREVER));
    release_mark(device, next->drained);
    next->drained = NULL;
    ZE_TRY(mark_stream(device, stream, NULL, &stream->pages[stream->page].drained));
    stream->page = index;
    stream->page_used = 0;
    return ZE_RESULT_SUCCESS;
}

static gtree_status submit_copy(void *device, void *stream, void *to, void *from, uint64_t size) {
    const gtree_buffer sides[] = {{.address = to, .size = size}, {.address = from, .size = size}};
    return submit_command(device, stream, &(gtree_command){.kind = GTREE_COMMAND_COPY, .buffers = sides});
}

static gtree_status upload(struct device *device, struct stream *stream, char *to, const char *from,
                           uint64_t left) {
    while (left > 0) {
        if (stream->page_used == PAGE_BYTES) GTREE_TRY(check(turn_page(device, stream), "stage an upload"));
        struct page *page = &stream->pages[stream->page];
        if (!page->bytes) {
            void *bytes = NULL;
            GTREE_TRY(allocate_host(device, PAGE_BYTES, &bytes));
            page->bytes = bytes;
        }
        const size_t room = PAGE_BYTES - stream->page_used, size = left < room ? left : room;
        void *staged = memcpy(page->bytes + stream->page_used, from, size);
        stream->page_used += size;
        GTREE_TRY(submit_copy(device, stream, to, staged, size));
        to += size;
        from += size;
        left -= size;
    }
    return GTREE_OK;
}

gtree_status copy_memory(void *device, void *stream, const gtree_buffer *to, const gtree_buffer *from) {
    if (from->memory) return submit_copy(device, stream, to->address, from->address, to->size);
    return upload(device, stream, to->address, from->address, to->size);
}
