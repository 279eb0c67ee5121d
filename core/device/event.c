/* Events. On a backend without them, recording one waits for the stream, so it is always done. */
#include "device/queue.h"

#include <graphtree/stream.h>

gtree_status gtree_event_create(gtree_device *device, gtree_event **event) {
    REQUIRE(device);
    REQUIRE(event);
    GTREE_TRY(gtree_device_open(device));
    gtree_event *made;
    TRY_ALLOCATE(made, 1);
    made->device = device;
    const gtree_status status =
        device->backend.create_event ? DEVICE_CALL(device, create_event, &made->handle) : GTREE_OK;
    if (status != GTREE_OK) {
        host_free(made);
        return status;
    }
    runtime_retain(device->runtime);
    *event = made;
    return GTREE_OK;
}

void gtree_event_destroy(gtree_event *event) {
    if (!event) return;
    gtree_device *device = event->device;
    if (device->backend.create_event) device->backend.destroy_event(device->handle, event->handle);
    host_free(event);
    gtree_runtime_release(device->runtime);
}

gtree_status gtree_event_query(gtree_event *event, bool *done) {
    REQUIRE(event);
    REQUIRE(done);
    *done = !event->recorded;
    return *done ? GTREE_OK : DEVICE_CALL(event->device, query_event, event->handle, done);
}

gtree_status gtree_event_synchronize(gtree_event *event) {
    REQUIRE(event);
    return event->recorded ? DEVICE_CALL(event->device, synchronize_event, event->handle) : GTREE_OK;
}
