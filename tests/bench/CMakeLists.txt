# The benchmark checks its own results. These check its report, and assert nothing about a time's size.
find_program(GRAPHTREE_PYTHON python3)
if(NOT TARGET graphtree-bench)
  return()
elseif(NOT GRAPHTREE_PYTHON)
  graphtree_leave_out("the benchmark's tests" "python3 was not found")
  return()
endif()
foreach(backend IN LISTS test_backends)
  if(backend MATCHES "^(cpu|cuda|level_zero)$")
    add_test(NAME bench_${backend} COMMAND ${GRAPHTREE_PYTHON} ${CMAKE_CURRENT_SOURCE_DIR}/report.py
      $<TARGET_FILE:graphtree-bench> ${${backend}_device})
    set_tests_properties(bench_${backend} PROPERTIES
      LABELS "${${backend}_label};bench" ENVIRONMENT "${${backend}_environment}" TIMEOUT 300)
  endif()
endforeach()
