# What is particular to the cuda plugin. slots/ calls the vtable directly; the rest use the public interface.
if(NOT TARGET graphtree_cuda_plugin)
  return()
elseif(GRAPHTREE_REAL_CUDA)
  set(driver CUDA::cuda_driver)
elseif(TARGET simulated_cuda)
  set(driver simulated_cuda)
  add_compile_definitions(SIMULATED)
else()
  return()
endif()

# Runs a command with the label cuda, and with the variables after ENVIRONMENT.
function(cuda_run name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" ENVIRONMENT)
  add_test(NAME ${name} COMMAND ${arg_UNPARSED_ARGUMENTS})
  set_tests_properties(${name} PROPERTIES LABELS cuda ENVIRONMENT "${arg_ENVIRONMENT}")
endfunction()

# Runs a program on the real driver, or else on three simulated ones.
function(cuda_run_on_drivers name program)
  set(simulated LD_LIBRARY_PATH=${PROJECT_BINARY_DIR}/tests/drivers)
  if(GRAPHTREE_REAL_CUDA)
    cuda_run(${name} ${program})
  else()
    cuda_run(${name}_12000 ${program} ENVIRONMENT ${simulated} SIMCUDA_VERSION=12000)
    cuda_run(${name}_13000 ${program} ENVIRONMENT ${simulated} SIMCUDA_VERSION=13000)
    cuda_run(${name}_no_vmm ${program} ENVIRONMENT ${simulated} SIMCUDA_NO_VMM=1)
  endif()
endfunction()

add_library(cuda_slots STATIC slots/slots.c)
target_link_libraries(cuda_slots PUBLIC graphtree cmocka ${driver})
target_compile_definitions(cuda_slots PRIVATE PLUGIN="$<TARGET_FILE:graphtree_cuda_plugin>")
add_dependencies(cuda_slots graphtree_cuda_plugin)

set(sources replay slots/memory slots/kernels slots/graphs slots/captures)
if(NOT GRAPHTREE_REAL_CUDA)
  list(APPEND sources initialization slots/costs slots/failures) # They need the simulation's controls.
endif()
foreach(source IN LISTS sources)
  string(MAKE_C_IDENTIFIER cuda_${source} program)
  add_executable(${program} ${source}.c)
  target_link_libraries(${program} PRIVATE cuda_slots)
  cuda_run_on_drivers(${program} ${program})
endforeach()

# Compiled everywhere, and run only on a GPU.
add_executable(cuda_probe probe.c)
target_link_libraries(cuda_probe PRIVATE ${CMAKE_DL_LIBS})
if(GRAPHTREE_HAVE_PTX)
  add_executable(cuda_slots_images slots/images.c)
  target_link_libraries(cuda_slots_images PRIVATE cuda_slots)
  target_compile_definitions(cuda_slots_images PRIVATE
    NVCC="${GRAPHTREE_NVCC}" SOURCE="${CMAKE_CURRENT_SOURCE_DIR}/slots/images.cu")
  if(GRAPHTREE_REAL_CUDA)
    cuda_run(cuda_slots_images cuda_slots_images)
  endif()
  cuda_run(cuda_fill_ptx ${CMAKE_CURRENT_SOURCE_DIR}/fill_ptx.sh ${GRAPHTREE_PTXAS} $<TARGET_FILE:graphtree_cuda_plugin>)
endif()

if(TARGET cuda_driver)
  cuda_run_on_drivers(example_cuda_driver cuda_driver)
endif()
if(TARGET cuda_runtime AND GRAPHTREE_REAL_CUDA)
  cuda_run(example_cuda_runtime cuda_runtime)
endif()

if(NOT GRAPHTREE_REAL_CUDA)
  add_executable(cuda_missing_driver missing_driver.c)
  target_link_libraries(cuda_missing_driver PRIVATE graphtree cmocka CUDA::toolkit)
  add_dependencies(cuda_missing_driver graphtree_cuda_plugin)
  # An empty file stops the search, so the driver is missing even on a machine that has one.
  file(WRITE ${CMAKE_CURRENT_BINARY_DIR}/missing/libcuda.so.1 "")
  cuda_run(cuda_missing_driver cuda_missing_driver "no NVIDIA driver"
    ENVIRONMENT LD_LIBRARY_PATH=${CMAKE_CURRENT_BINARY_DIR}/missing)
  cuda_run(cuda_old_driver cuda_missing_driver "CUDA 11.8"
    ENVIRONMENT LD_LIBRARY_PATH=${PROJECT_BINARY_DIR}/tests/drivers SIMCUDA_VERSION=11080)
endif()
