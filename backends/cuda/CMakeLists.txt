# Needs only the headers: the driver is opened at run time.
if(NOT CUDAToolkit_FOUND)
  graphtree_leave_out("the cuda backend" "cuda.h of CUDA 12.0 or later was not found")
  return()
endif()
file(GLOB sources CONFIGURE_DEPENDS *.c)
graphtree_add_plugin(cuda ${sources})
target_include_directories(graphtree_cuda_plugin SYSTEM PRIVATE ${CUDAToolkit_INCLUDE_DIRS})
