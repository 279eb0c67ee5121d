# Builds device code and embeds it in a program. Each function adds a generated C file to TARGET, defining
#     const unsigned char SYMBOL[];   (a NUL follows the contents, so text is a C string)
#     const size_t SYMBOL_size;       (without that NUL)
# Call them from the folder that made TARGET. DEPENDS names the files that SOURCE includes.
#
#     graphtree_embed_file(TARGET SYMBOL FILE)
#     graphtree_embed_ptx(TARGET SYMBOL SOURCE [DEPENDS ...] [OPTIONS ...])     if GRAPHTREE_HAVE_PTX
#     graphtree_embed_spirv(TARGET SYMBOL SOURCE [DEPENDS ...] [OPTIONS ...])   if GRAPHTREE_HAVE_SPIRV
include_guard(GLOBAL)

find_program(GRAPHTREE_NVCC nvcc HINTS ${CUDAToolkit_BIN_DIR} NO_DEFAULT_PATH)
find_program(GRAPHTREE_PTXAS ptxas HINTS ${CUDAToolkit_BIN_DIR} NO_DEFAULT_PATH)
set(GRAPHTREE_HAVE_PTX OFF CACHE INTERNAL "")
if(CUDAToolkit_FOUND AND GRAPHTREE_NVCC AND GRAPHTREE_PTXAS)
  set(GRAPHTREE_HAVE_PTX ON CACHE INTERNAL "")
else()
  graphtree_leave_out("PTX kernels" "nvcc and ptxas were not found (CUDA toolkit 12.0 or later)")
endif()

# The translator reads only the bitcode of its own LLVM version.
find_program(GRAPHTREE_SPIRV_CLANG clang-14)
find_program(GRAPHTREE_LLVM_SPIRV llvm-spirv-14)
set(GRAPHTREE_HAVE_SPIRV OFF CACHE INTERNAL "")
if(GRAPHTREE_SPIRV_CLANG AND GRAPHTREE_LLVM_SPIRV)
  set(GRAPHTREE_HAVE_SPIRV ON CACHE INTERNAL "")
else()
  graphtree_leave_out("SPIR-V kernels" "clang-14 and llvm-spirv-14 were not found")
endif()

function(graphtree_embed_file target symbol file)
  get_filename_component(file ${file} ABSOLUTE)
  set(script ${CMAKE_CURRENT_FUNCTION_LIST_DIR}/EmbedFile.cmake)
  set(output ${CMAKE_CURRENT_BINARY_DIR}/${target}.${symbol}.c)
  add_custom_command(OUTPUT ${output}
    COMMAND ${CMAKE_COMMAND} -DINPUT=${file} -DOUTPUT=${output} -DSYMBOL=${symbol} -P ${script}
    DEPENDS ${file} ${script} COMMENT "Embedding ${symbol}" VERBATIM)
  target_sources(${target} PRIVATE ${output})
endfunction()

# CUDA C++ to PTX that a 12.0 driver loads. nvcc stamps its own ISA version whatever the code needs, so the
# stamp is lowered, and ptxas then fails the build if an instruction is newer than that.
function(graphtree_embed_ptx target symbol source)
  cmake_parse_arguments(PARSE_ARGV 3 arg "" "" "DEPENDS;OPTIONS")
  get_filename_component(source ${source} ABSOLUTE)
  set(script ${CMAKE_CURRENT_FUNCTION_LIST_DIR}/StampPtx.cmake)
  set(stem ${CMAKE_CURRENT_BINARY_DIR}/${target}.${symbol})
  add_custom_command(OUTPUT ${stem}.ptx BYPRODUCTS ${stem}.nvcc.ptx ${stem}.cubin
    COMMAND ${GRAPHTREE_NVCC} -x cu -ptx -arch=compute_75 ${arg_OPTIONS} ${source} -o ${stem}.nvcc.ptx
    COMMAND ${CMAKE_COMMAND} -DINPUT=${stem}.nvcc.ptx -DOUTPUT=${stem}.ptx -P ${script}
    COMMAND ${GRAPHTREE_PTXAS} -arch=sm_75 ${stem}.ptx -o ${stem}.cubin
    DEPENDS ${source} ${script} ${arg_DEPENDS} COMMENT "Building PTX for ${symbol}" VERBATIM)
  graphtree_embed_file(${target} ${symbol} ${stem}.ptx)
endfunction()

# OpenCL C 1.2 to SPIR-V. The argument information lets a driver tell pointers from values.
function(graphtree_embed_spirv target symbol source)
  cmake_parse_arguments(PARSE_ARGV 3 arg "" "" "DEPENDS;OPTIONS")
  get_filename_component(source ${source} ABSOLUTE)
  set(stem ${CMAKE_CURRENT_BINARY_DIR}/${target}.${symbol})
  add_custom_command(OUTPUT ${stem}.spv BYPRODUCTS ${stem}.bc
    COMMAND ${GRAPHTREE_SPIRV_CLANG} -x cl -c -target spir64 -cl-std=CL1.2 -cl-kernel-arg-info -O2 -emit-llvm
            ${arg_OPTIONS} ${source} -o ${stem}.bc
    COMMAND ${GRAPHTREE_LLVM_SPIRV} ${stem}.bc -o ${stem}.spv
    DEPENDS ${source} ${arg_DEPENDS} COMMENT "Building SPIR-V for ${symbol}" VERBATIM)
  graphtree_embed_file(${target} ${symbol} ${stem}.spv)
endfunction()
