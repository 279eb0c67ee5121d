/* Names the first GPU for scripts/gpu-check, before anything is built. Fails if there is none, or if the
 * driver is the simulated one. It needs no CUDA header. */
#include <dlfcn.h>
#include <stdio.h>

int main(void) {
    void *driver = dlopen("libcuda.so.1", RTLD_NOW);
    if (!driver || dlsym(driver, "simcuda_calls")) {
        puts(driver ? "libcuda.so.1 is the simulated driver" : "libcuda.so.1 was not found");
        return 1;
    }
    int (*const start)(unsigned) = (int (*)(unsigned))dlsym(driver, "cuInit");
    int (*const get_name)(char *, int, int) = (int (*)(char *, int, int))dlsym(driver, "cuDeviceGetName");
    int (*const get_version)(int *) = (int (*)(int *))dlsym(driver, "cuDriverGetVersion");
    char name[256] = "";
    int version = 0, error = start && get_name && get_version ? start(0) : -1;
    if (!error) error = get_name(name, sizeof name, 0);
    if (!error) error = get_version(&version);
    if (error)
        printf("the driver gave error %d\n", error);
    else
        printf("%s, driver for CUDA %d.%d\n", name, version / 1000, version % 1000 / 10);
    return error != 0;
}
