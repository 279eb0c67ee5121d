add_library(capture_host STATIC host.c)
target_link_libraries(capture_host PUBLIC test_support)
if(GRAPHTREE_HAVE_PTX)
  target_compile_definitions(capture_host PRIVATE HAVE_PTX)
endif()

foreach(name rungs sections serving borrowing reuse)
  graphtree_device_test(capture_${name} SOURCES ${name}.c LIBRARIES capture_host LABELS capture ONLY cpu cuda cuda12 template)
endforeach()
foreach(name errors declared_grids)
  graphtree_device_test(capture_${name} SOURCES ${name}.c LIBRARIES capture_host LABELS capture)
endforeach()

add_subdirectory(launches)
add_subdirectory(random)

if(TARGET decoder_after AND (GRAPHTREE_REAL_CUDA OR TARGET simulated_cudart))
  add_test(NAME capture_decoder COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/decoder.sh $<TARGET_FILE:decoder_before>
    $<TARGET_FILE:decoder_after> $<$<NOT:$<BOOL:${GRAPHTREE_REAL_CUDA}>>:simulated>)
  set_tests_properties(capture_decoder PROPERTIES
    LABELS "capture;cuda" ENVIRONMENT GRAPHTREE_BUILD=${PROJECT_BINARY_DIR} TIMEOUT 300)
endif()
