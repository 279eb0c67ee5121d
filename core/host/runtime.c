/* Assembles a runtime: the services that plugins get, and the built-in backends. */
#include "device/runtime.h"
#include "built_in.h"

#include <graphtree/stream.h>

static const gtree_host services = {
    GTREE_SIZED(gtree_host),
    .abi_major = GTREE_ABI_MAJOR,
    .abi_minor = GTREE_ABI_MINOR,
    .fail = gtree_fail,
    .error_message = gtree_error_message,
    .dtype_size = gtree_dtype_size,
    .dtype_name = gtree_dtype_name,
    .device_extension = gtree_device_extension,
    .stream_device = gtree_stream_device,
    .stream_attach = gtree_stream_attach,
    .stream_attachment = gtree_stream_attachment,
    .tensor_create = gtree_tensor_create,
    .tensor_view = gtree_tensor_view,
    .tensor_layout = gtree_tensor_layout,
    .tensor_inspect = gtree_tensor_inspect,
    .tensor_overlap = gtree_tensor_overlap,
    .kernel_cached = gtree_kernel_cached,
    .launch = gtree_launch,
    .copy = gtree_copy,
    .fill = gtree_fill,
    .native = gtree_native,
    .apply = gtree_apply,
};

gtree_status gtree_runtime_create(const gtree_runtime_desc *desc, gtree_runtime **runtime) {
    REQUIRE(runtime);
    gtree_runtime *made;
    GTREE_TRY(runtime_create(desc, &services, &made));
    gtree_status status = gtree_runtime_add_plugin(made, cpu_plugin_entry);
    if (status == GTREE_OK) status = gtree_runtime_add_plugin(made, meta_plugin_entry);
    if (status == GTREE_OK)
        *runtime = made;
    else
        gtree_runtime_release(made);
    return status;
}
