# Only threads are required. Each part that needs more checks for it and is left out without it.
find_package(Threads REQUIRED)
find_package(CUDAToolkit 12.0 QUIET)
