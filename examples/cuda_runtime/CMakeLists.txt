if(NOT (TARGET graphtree_cuda_plugin AND TARGET CUDA::cudart AND TARGET CUDA::cublas AND GRAPHTREE_HAVE_PTX))
  graphtree_leave_out("the cuda_runtime example" "it needs the CUDA toolkit with cuBLAS")
  return()
endif()
# nvcc is called directly, so that the rest of the project needs no CUDA language support.
add_custom_command(OUTPUT main.o DEPENDS main.cu DEPFILE main.d VERBATIM
  COMMAND ${GRAPHTREE_NVCC} -std=c++20 -O2 -arch=compute_75 -Xcompiler -fPIC -MD -MF main.d
          -I${PROJECT_SOURCE_DIR}/include -c ${CMAKE_CURRENT_SOURCE_DIR}/main.cu -o ${CMAKE_CURRENT_BINARY_DIR}/main.o)
add_executable(cuda_runtime ${CMAKE_CURRENT_BINARY_DIR}/main.o)
set_target_properties(cuda_runtime PROPERTIES LINKER_LANGUAGE C)
target_link_libraries(cuda_runtime PRIVATE graphtree CUDA::cudart CUDA::cublas stdc++ m)
add_dependencies(cuda_runtime graphtree_cuda_plugin)
