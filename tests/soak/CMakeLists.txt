add_executable(graphtree-soak main.c workload.c)
target_link_libraries(graphtree-soak PRIVATE test_support)
set_target_properties(graphtree-soak PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
string(COMPARE NOTEQUAL "${GRAPHTREE_SANITIZE}" "" is_sanitized)
target_compile_definitions(graphtree-soak PRIVATE SANITIZED=${is_sanitized})

foreach(backend cpu cuda)
  if(backend IN_LIST test_backends)
    add_test(NAME soak_${backend} COMMAND graphtree-soak --device ${${backend}_device} --calls 100000)
    set_tests_properties(soak_${backend} PROPERTIES
      LABELS "${${backend}_label};soak" ENVIRONMENT "${${backend}_environment}" TIMEOUT 300)
  endif()
endforeach()

add_test(NAME soak_notices_a_leak COMMAND graphtree-soak --calls 50000 --leak)
set_tests_properties(soak_notices_a_leak PROPERTIES
  LABELS "cpu;soak" PASS_REGULAR_EXPRESSION "host heap[^\n]*GREW.*device[^\n]*GREW")

if(NOT GRAPHTREE_REAL_CUDA)
  graphtree_device_test(soak_uploads SOURCES uploads.c LIBRARIES test_support LABELS soak ONLY cuda)
endif()
