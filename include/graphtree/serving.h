/* What a long-running server needs. docs/serving.md and docs/devices.md explain how to use it. */
#ifndef GRAPHTREE_SERVING_H
#define GRAPHTREE_SERVING_H

#include <graphtree/function.h>

/* The kind of gtree_stream_reason, such as "input_moved". Unlike that text, a code never changes between
 * releases. It is empty if there was no reason, and is valid until the process ends. */
GTREE_API const char *gtree_stream_reason_code(const gtree_stream *stream);

/* Writes one JSON object: the counts, reasons and memory of each device that has been named, of its streams
 * and of their functions. Any thread may call it while others use the streams. It opens no device and flushes
 * nothing. `write` is called once, with no lock held, and the text is lent for that call. */
GTREE_API gtree_status gtree_runtime_write_statistics(
    gtree_runtime *runtime, void (*write)(void *user, const char *text, size_t size), void *user);

/* Flushes, waits, and gives the pool's memory and the cached blocks back to the device. Every recording is
 * kept. Results in the pool wait in host memory, and cannot be used until the stream wakes. Pinned results
 * and other tensors keep their memory, and can still be read.
 *
 * A sleeping stream refuses calls, commands, writes and gtree_tensor_create with GTREE_INVALID_STATE, and
 * releases no donated input. After a failure the stream is as it was. Refused inside a body. On a
 * stream that sleeps already, it gives back the memory of pinned results that have died since. */
GTREE_API gtree_status gtree_stream_sleep(gtree_stream *stream);

/* Takes the pool's memory again, and restores its results. Each call that replayed before then replays at
 * once. After a failure, such as GTREE_OUT_OF_MEMORY, the stream still sleeps and has lost nothing, so waking
 * can be tried again. A trim in between evicts recordings, so that it needs less. Waking a stream that is
 * awake does nothing. */
GTREE_API gtree_status gtree_stream_wake(gtree_stream *stream);

/* gtree_read without the wait: it flushes, starts the download, and records `event` after it. The tensor may
 * be overwritten or released at once. `data` has the elements when gtree_event_query finds the event done, or
 * gtree_event_synchronize returns. It must stay valid until then, or until the event is destroyed, which
 * gives the download up.
 *
 * An event may carry several downloads of one stream. Recording it on another stream first waits for them. No
 * other thread may use the event during this call. A backend that lacks events or page-locked memory waits.
 */
GTREE_API gtree_status gtree_download(gtree_stream *stream, gtree_tensor *tensor, void *data, size_t size,
                                      gtree_event *event);

/* Copies between tensors of one dtype and shape, each on the device of its stream. It flushes both streams,
 * and counts as use of both. The copy follows the work that each has been given, and precedes their later
 * work. The host does not wait if the backend can copy between the two devices, and otherwise waits for
 * `from_stream`. Refused inside a body. */
GTREE_API gtree_status gtree_transfer(gtree_stream *to_stream, gtree_tensor *to, gtree_stream *from_stream,
                                      gtree_tensor *from);

/* gtree_prepare, which also puts the call's collectives into its graphs. Every rank must make it for the same
 * call, in the same order and with the same GRAPHTREE_REPLAY and GRAPHTREE_VERIFY. Each collective is
 * captured once and never again. The recording then serves every call of that signature, and is never
 * evicted. A call that cannot use it, as when a static input has moved, fails before any of its work.
 *
 * The recording has memory of its own, which it keeps during sleep. Its inputs and results are copied, and
 * its static inputs are pinned. Preparing it again captures nothing. If this fails on one rank, the ranks may
 * no longer agree on their captures, so all must release the function and make a new communicator. */
GTREE_API gtree_status gtree_prepare_collective(gtree_stream *stream, const gtree_call_desc *desc);

#endif
