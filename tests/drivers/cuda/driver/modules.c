/* Modules and their functions. Only PTX loads. */
#include "work.h"

struct module {
    struct object object;
    struct ptx_module code;
    LIST(struct function *) functions;
};

static void clean_up(void *object) {
    struct module *module = object;
    for (size_t i = 0; i < module->functions.count; i++) object_destroy(module->functions.items[i]);
    free(module->functions.items);
    ptx_unload(&module->code);
}

static CUresult load(CUmodule *handle, const char *image, char message[PTX_MESSAGE_SIZE]) {
    VALID(handle && image);
    TRY(check_unsafe_call());
    bool binary = strncmp(image, "\177ELF", 4) == 0 || strncmp(image, "\x50\xED\x55\xBA", 4) == 0 ||
                  strncmp(image, "\xB1\x43\x62\x46", 4) == 0;
    REQUIRE(!binary, NO_BINARY_FOR_GPU, "a cubin or fatbin cannot be simulated; load PTX");
    struct module *module = object_create(MODULE, sizeof *module, current_context(), clean_up);
    CUresult result = ptx_load(&module->code, image, &module->object, message);
    if (result != CUDA_SUCCESS) {
        log_reason(result, "%s", message);
        object_destroy(module);
        return result;
    }
    for (size_t i = 0; i < module->code.kernels.count; i++) {
        struct function *function = object_create(FUNCTION, sizeof *function, current_context(), NULL);
        function->kernel = module->code.kernels.items[i];
        function->dynamic_shared_limit = DEFAULT_SHARED_BYTES - function->kernel->shared_bytes;
        APPEND(module->functions, function);
    }
    *handle = module->object.handle;
    return CUDA_SUCCESS;
}

CUresult cuModuleLoadData(CUmodule *handle, const void *image) {
    ENTER(NEEDS_CONTEXT);
    char message[PTX_MESSAGE_SIZE];
    return load(handle, image, message);
}

static void write_log(unsigned count, const CUjit_option *options, void **values, CUjit_option buffer_option,
                      CUjit_option size_option, const char *text) {
    char *buffer = NULL;
    void **size = NULL;
    for (unsigned i = 0; i < count; i++) {
        if (options[i] == buffer_option) buffer = values[i];
        if (options[i] == size_option) size = &values[i];
    }
    if (!buffer || !size || !(unsigned)(uintptr_t)*size) return;
    snprintf(buffer, (unsigned)(uintptr_t)*size, "%s", text);
    *size = (void *)(uintptr_t)strlen(buffer);
}

CUresult cuModuleLoadDataEx(CUmodule *handle, const void *image, unsigned count, CUjit_option *options,
                            void **values) {
    ENTER(NEEDS_CONTEXT);
    VALID(count == 0 || (options && values));
    for (unsigned i = 0; i < count; i++) VALID(options[i] < CU_JIT_NUM_OPTIONS);
    char message[PTX_MESSAGE_SIZE] = "";
    CUresult result = load(handle, image, message);
    write_log(count, options, values, CU_JIT_ERROR_LOG_BUFFER, CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES, message);
    write_log(count, options, values, CU_JIT_INFO_LOG_BUFFER, CU_JIT_INFO_LOG_BUFFER_SIZE_BYTES, "");
    return result;
}

/* Like freeing memory, unloading does not wait: a queued launch of the module's kernels faults. */
CUresult cuModuleUnload(CUmodule handle) {
    ENTER(NEEDS_CONTEXT);
    FIND(module, module, MODULE, handle);
    TRY(check_unsafe_call());
    object_destroy(module);
    return CUDA_SUCCESS;
}

CUresult cuModuleGetFunction(CUfunction *function, CUmodule handle, const char *name) {
    ENTER(NEEDS_CONTEXT);
    VALID(function && name);
    FIND(module, module, MODULE, handle);
    for (size_t i = 0; i < module->functions.count; i++) {
        if (strcmp(module->functions.items[i]->kernel->name, name) != 0) continue;
        *function = module->functions.items[i]->object.handle;
        return CUDA_SUCCESS;
    }
    return REFUSE(NOT_FOUND, "the module has no kernel %s", name);
}

CUresult cuFuncLoad(CUfunction handle) {
    ENTER(NEEDS_INIT);
    SINCE(12040);
    FIND(function, function, FUNCTION, handle);
    return CUDA_SUCCESS;
}

CUresult cuFuncGetParamInfo(CUfunction handle, size_t index, size_t *offset, size_t *size) {
    ENTER(NEEDS_INIT);
    SINCE(12040);
    FIND(function, function, FUNCTION, handle);
    VALID(offset && index < function->kernel->parameters.count);
    *offset = function->kernel->parameters.items[index].offset;
    if (size) *size = function->kernel->parameters.items[index].size;
    return CUDA_SUCCESS;
}

CUresult cuFuncGetAttribute(int *value, CUfunction_attribute attribute, CUfunction handle) {
    ENTER(NEEDS_INIT);
    FIND(function, function, FUNCTION, handle);
    VALID(value && attribute == CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES);
    *value = (int)function->dynamic_shared_limit;
    return CUDA_SUCCESS;
}

CUresult cuFuncSetAttribute(CUfunction handle, CUfunction_attribute attribute, int value) {
    ENTER(NEEDS_INIT);
    FIND(function, function, FUNCTION, handle);
    VALID(attribute == CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES);
    VALID(value >= 0 && (uint32_t)value <= MAX_SHARED_BYTES - function->kernel->shared_bytes);
    function->dynamic_shared_limit = (uint32_t)value;
    return CUDA_SUCCESS;
}
