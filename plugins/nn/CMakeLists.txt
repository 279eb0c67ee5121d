include(${PROJECT_SOURCE_DIR}/cmake/Kernels.cmake)

# What a host links to use nn.h. The plugin itself is found at run time.
add_library(graphtree_nn INTERFACE)
target_link_libraries(graphtree_nn INTERFACE graphtree)

# The host's loops, once for each set of vector instructions. No option here lets a result depend on an
# address: the compiler fuses no multiply and peels no loop for alignment.
add_library(graphtree_nn_loops STATIC cpu/choose.c)
target_include_directories(graphtree_nn_loops PUBLIC . ${PROJECT_SOURCE_DIR}/include)
target_link_libraries(graphtree_nn_loops PUBLIC m)
function(add_loops vectors)
  add_library(graphtree_nn_${vectors} OBJECT cpu/loops.c cpu/product.c)
  target_include_directories(graphtree_nn_${vectors} PRIVATE . ${PROJECT_SOURCE_DIR}/include)
  target_compile_definitions(graphtree_nn_${vectors} PRIVATE NN_VECTORS=${vectors})
  target_compile_options(graphtree_nn_${vectors} PRIVATE -fopenmp-simd -ffp-contract=off -fno-math-errno
    -fno-trapping-math ${ARGN} $<$<C_COMPILER_ID:Clang>:-Wno-pass-failed>)
  if(CMAKE_C_COMPILER_ID STREQUAL "GNU")
    # The second option lets clang-tidy read a command that has the first.
    target_compile_options(graphtree_nn_${vectors} PRIVATE
      --param=vect-max-peeling-for-alignment=0 -Wno-unused-command-line-argument)
  endif()
  if(GRAPHTREE_SANITIZE) # Instrumented loops cannot be vectorised, and trying takes the compiler long.
    target_compile_options(graphtree_nn_${vectors} PRIVATE -O1 -g1)
  endif()
  target_sources(graphtree_nn_loops PRIVATE $<TARGET_OBJECTS:graphtree_nn_${vectors}>)
endfunction()
add_loops(baseline)
include(CheckSymbolExists)
check_symbol_exists(__x86_64__ "" GRAPHTREE_X86_64)
if(GRAPHTREE_X86_64)
  add_loops(avx2 -mavx2 -mfma)
  add_loops(avx512 -mavx512f -mavx512vl -mavx512dq -mfma -mprefer-vector-width=512)
  target_compile_definitions(graphtree_nn_loops PRIVATE NN_X86_LOOPS)
endif()

file(GLOB sources CONFIGURE_DEPENDS *.c ops/*.c blas/*.c)
graphtree_add_plugin(nn ${sources})
target_link_libraries(graphtree_nn_plugin PRIVATE graphtree_nn_loops)
add_dependencies(graphtree_nn graphtree_nn_plugin)

# The device source is the files that kernels/all.h includes, joined.
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS kernels/all.h)
file(STRINGS kernels/all.h parts REGEX "^#include")
list(TRANSFORM parts REPLACE "#include \"(.*)\"" "${CMAKE_CURRENT_SOURCE_DIR}/kernels/\\1")
set(joined ${CMAKE_CURRENT_BINARY_DIR}/kernels.cl)
add_custom_command(OUTPUT ${joined} COMMAND ${CMAKE_COMMAND} -E cat ${parts} > ${joined} DEPENDS ${parts} VERBATIM)
graphtree_embed_file(graphtree_nn_plugin nn_source ${joined})
if(GRAPHTREE_HAVE_PTX)
  graphtree_embed_ptx(graphtree_nn_plugin nn_ptx ${joined})
  target_compile_definitions(graphtree_nn_plugin PRIVATE NN_HAVE_PTX)
endif()
if(GRAPHTREE_HAVE_SPIRV)
  graphtree_embed_spirv(graphtree_nn_plugin nn_spirv ${joined})
  target_compile_definitions(graphtree_nn_plugin PRIVATE NN_HAVE_SPIRV)
endif()
