# A libcuda.so.1 for tests, never installed. docs/simulated-drivers.md says what it enforces.
if(NOT CUDAToolkit_FOUND)
  return()
endif()
if(CUDAToolkit_VERSION VERSION_LESS 13.0)
  graphtree_leave_out("the simulated CUDA driver" "it needs the headers of CUDA 13.0 or later")
  return()
endif()

# The names of the errors come from the header.
find_file(GRAPHTREE_CUDA_HEADER cuda.h PATHS ${CUDAToolkit_INCLUDE_DIRS} NO_DEFAULT_PATH REQUIRED)
file(STRINGS ${GRAPHTREE_CUDA_HEADER} errors REGEX "^ +CUDA_(SUCCESS|ERROR_[A-Z0-9_]+) += [0-9]+")
set(rows "")
foreach(line IN LISTS errors)
  string(REGEX MATCH "CUDA_(ERROR_)?([A-Z0-9_]+)" name "${line}")
  string(REPLACE "_" " " text ${CMAKE_MATCH_2})
  string(TOLOWER ${text} text)
  string(APPEND rows "{${name}, \"${name}\", \"${text}\"},\n")
endforeach()
file(CONFIGURE OUTPUT error_names.inc CONTENT "${rows}")

file(GLOB sources CONFIGURE_DEPENDS driver/*.c ptx/*.c)
add_library(simulated_cuda SHARED ${sources})
set_target_properties(simulated_cuda PROPERTIES
  OUTPUT_NAME cuda SOVERSION 1 LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests/drivers)
target_include_directories(simulated_cuda PUBLIC . PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
target_include_directories(simulated_cuda SYSTEM PUBLIC ${CUDAToolkit_INCLUDE_DIRS})
target_link_libraries(simulated_cuda PRIVATE Threads::Threads m)
# Optimised in every build type, because each CUDA test waits on the interpreter.
target_compile_options(simulated_cuda PRIVATE -O2 -ffp-contract=off)
set_source_files_properties(ptx/floats.c PROPERTIES COMPILE_OPTIONS -frounding-math)
# Like a real driver, it stays loaded after dlclose.
target_link_options(simulated_cuda PRIVATE LINKER:-z,nodelete LINKER:-Bsymbolic-functions)
# It also answers for NVML: see driver/management.c.
add_custom_command(TARGET simulated_cuda POST_BUILD VERBATIM
  COMMAND ${CMAKE_COMMAND} -E create_symlink libcuda.so.1 ${PROJECT_BINARY_DIR}/tests/drivers/libnvidia-ml.so.1)

# A program that is linked against the driver, as Triton's helpers are, must find each call that it names.
include(../Refusals.cmake)
find_in_cuda_header(declared cuda.h "CUDAAPI +(cu[A-Za-z0-9_]+) *\\(" "\\1")
find_in_cuda_header(renamed cuda.h "[ (](cu[A-Za-z0-9]+_v[0-9])" "\\1")
add_refusals(simulated_cuda 801 ${declared} ${renamed})

add_library(cuda_harness STATIC harness.c conditional_harness.c)
target_link_libraries(cuda_harness PUBLIC simulated_cuda cmocka)

# Runs `program` on the simulated driver at each version that follows.
function(add_simulated_cuda_test program)
  foreach(version IN LISTS ARGN)
    add_test(NAME ${program}_${version} COMMAND ${program})
    set_tests_properties(${program}_${version} PROPERTIES LABELS cuda
      ENVIRONMENT "LD_LIBRARY_PATH=${PROJECT_BINARY_DIR}/tests/drivers;SIMCUDA_VERSION=${version}")
  endforeach()
endfunction()

# Without a run path, so that it finds the machine's own driver unless LD_LIBRARY_PATH says otherwise.
file(GLOB rules CONFIGURE_DEPENDS rules/*.c)
add_executable(cuda_driver_rules ${rules})
target_link_libraries(cuda_driver_rules PRIVATE cuda_harness)
set_target_properties(cuda_driver_rules PROPERTIES SKIP_BUILD_RPATH ON)
if(GRAPHTREE_REAL_CUDA)
  add_test(NAME cuda_driver_rules COMMAND cuda_driver_rules)
  set_tests_properties(cuda_driver_rules PROPERTIES LABELS cuda)
  return()
endif()
add_simulated_cuda_test(cuda_driver_rules 12000 12040 13000)

file(GLOB programs CONFIGURE_DEPENDS simulation/*.c)
if(NOT CUDAToolkit_NVCC_EXECUTABLE)
  graphtree_leave_out("the PTX interpreter's test on compiled kernels" "nvcc was not found")
  list(FILTER programs EXCLUDE REGEX "compiled_kernels.c$")
endif()
foreach(source IN LISTS programs)
  get_filename_component(name ${source} NAME_WE)
  add_executable(simcuda_${name} ${source})
  target_link_libraries(simcuda_${name} PRIVATE cuda_harness)
  add_simulated_cuda_test(simcuda_${name} 13000)
endforeach()

if(TARGET simcuda_compiled_kernels)
  add_custom_command(OUTPUT kernels.ptx DEPENDS simulation/kernels.cu simulation/formulas.h VERBATIM
    COMMAND ${CUDAToolkit_NVCC_EXECUTABLE} -ptx -arch=compute_75 -o kernels.ptx
            ${CMAKE_CURRENT_SOURCE_DIR}/simulation/kernels.cu)
  target_sources(simcuda_compiled_kernels PRIVATE kernels.ptx)
  target_compile_definitions(simcuda_compiled_kernels PRIVATE KERNELS_PTX="${CMAKE_CURRENT_BINARY_DIR}/kernels.ptx")
endif()
