/* Traces and plans a call for a device that is never opened. */
#include "device/loader.h"
#include "tensor/cache.h"
#include "tensor/scope.h"
#include "tree/body.h"

#include <graphtree/meta.h>

static gtree_status measure(const tape *traced, gtree_dry_run_report *report) {
    uint8_t *roles = host_allocate(traced->buffers.count, sizeof *roles);
    uint64_t *offsets = host_allocate(traced->buffers.count, sizeof *offsets);
    ranges written = {0};
    for (size_t i = 0; roles && i < traced->buffers.count; i++) {
        roles[i] = (uint8_t)place_usual_role(&traced->buffers.items[i]);
        if (roles[i] == ROLE_OUTPUT)
            report->output_bytes += round_up(traced->buffers.items[i].size, BLOCK_ALIGNMENT);
    }
    const gtree_status status = roles && offsets
                                    ? place_tape(traced, roles, &(obstacles){0}, offsets, &written)
                                    : GTREE_OUT_OF_MEMORY;
    report->peak_bytes = ranges_bytes(&written);
    report->commands = traced->commands.count;
    ARRAY_FREE(written);
    host_free(roles);
    host_free(offsets);
    return status;
}

static gtree_alias alias_of(const tape *traced, uint32_t index) {
    const uint32_t source = traced->outputs.items[index].buffer;
    if (source == NONE) return (gtree_alias){GTREE_ALIAS_ABSENT, 0};
    const buffer *each = &traced->buffers.items[source];
    if (each->kind != BUFFER_LOCAL)
        return each->kind == BUFFER_INPUT ? (gtree_alias){GTREE_ALIAS_INPUT, source}
                                          : (gtree_alias){GTREE_ALIAS_OUTSIDE, 0};
    const uint32_t first = traced->results.items[each->result].output;
    return first == index ? (gtree_alias){GTREE_ALIAS_FRESH, 0} : (gtree_alias){GTREE_ALIAS_OUTPUT, first};
}

/* An output that is a view of a real tensor becomes its twin. */
static gtree_status convert_outputs(gtree_stream *stream, gtree_tensor **outputs, size_t count) {
    gtree_converter *converter;
    GTREE_TRY(gtree_converter_create(stream, &converter));
    gtree_status status = GTREE_OK;
    for (size_t i = 0; i < count && status == GTREE_OK; i++) {
        gtree_tensor *real = outputs[i];
        if (!real || real->storage->base.home->device == stream->device) continue;
        if ((status = gtree_convert(converter, real, &outputs[i])) == GTREE_OK) tensor_drop(real);
    }
    gtree_converter_destroy(converter);
    return status;
}

static gtree_status make_outputs(gtree_stream *stream, const tape *traced, const gtree_call_desc *desc,
                                 gtree_tensor **outputs) {
    GTREE_TRY(handles_reserve(stream, traced->results.count, traced->view_count));
    storage **results;
    TRY_ALLOCATE(results, traced->results.count);
    for (size_t i = 0; i < traced->results.count; i++) {
        results[i] = storage_take(stream, &traced->results.items[i].layout);
        storage_count_writes(results[i], traced->results.items[i].writes);
        storage_pretend(results[i], 0);
    }
    tape_build_outputs(stream, traced, desc->inputs, results, outputs);
    host_free(results);
    const gtree_status status = convert_outputs(stream, outputs, desc->output_count);
    for (size_t i = 0; i < desc->output_count; i++) {
        if (status == GTREE_OK)
            desc->outputs[i] = scope_publish(stream, outputs[i]);
        else if (outputs[i])
            tensor_drop(outputs[i]);
    }
    return status;
}

/* Ops choose their implementations as they would on the target. */
static gtree_status trace_for(gtree_stream *stream, const backend_entry *target, const gtree_call_desc *desc,
                              trace *dry, gtree_tensor **unused) {
    stream->dry_run_target = target;
    memset(stream->recent_ops, 0, sizeof stream->recent_ops);
    const gtree_status status = body_trace(stream, desc, dry, unused);
    stream->dry_run_target = NULL;
    memset(stream->recent_ops, 0, sizeof stream->recent_ops);
    return status;
}

gtree_status gtree_dry_run(gtree_stream *stream, const char *device, const gtree_call_desc *desc,
                           gtree_alias *aliases, gtree_dry_run_report *report) {
    REQUIRE(stream);
    REQUIRE(device);
    REQUIRE(desc);
    REQUIRE(report);
    if (!stream->device->is_meta)
        return FAIL(GTREE_INVALID_ARGUMENT, "gtree_dry_run: stream is on %s, not on meta",
                    stream->device->name);
    if (stream->frame || stream->op_depth)
        return FAIL(GTREE_INVALID_STATE, "gtree_dry_run is refused inside a body or an op");
    gtree_call_desc given;
    gtree_dry_run_report known = {0};
    gtree_device *named;
    backend_entry *target;
    GTREE_TRY(SIZED_READ(gtree_call_desc, given, desc));
    GTREE_TRY(SIZED_WRITE(gtree_dry_run_report, report, known));
    GTREE_TRY(body_check_call(stream, &given));
    GTREE_TRY(gtree_device_get(stream->device->runtime, device, &named));
    GTREE_TRY(loader_find_backend(named->runtime, named->backend_name, &target));
    GTREE_TRY(stream_flush(stream));

    gtree_tensor **outputs;
    TRY_ALLOCATE(outputs, given.output_count);
    trace dry = {.why_not_run = "and a dry run has no values"};
    gtree_status status = trace_for(stream, target, &given, &dry, outputs);
    if (status == GTREE_OK) status = measure(dry.tape, &known);
    if (status == GTREE_OK) status = make_outputs(stream, dry.tape, &given, outputs);
    for (uint32_t i = 0; status == GTREE_OK && aliases && i < given.output_count; i++)
        aliases[i] = alias_of(dry.tape, i);
    tape_free(stream, dry.tape);
    host_free(outputs);
    return status == GTREE_OK ? SIZED_WRITE(gtree_dry_run_report, report, known)
                              : error_context(status, "%s", given.function->desc.name);
}
