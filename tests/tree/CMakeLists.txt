graphtree_device_tests(LABELS tree)

find_program(GRAPHTREE_DOT dot)
if(TARGET branches AND GRAPHTREE_DOT)
  add_test(NAME tree_example COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/example.sh $<TARGET_FILE:branches> ${GRAPHTREE_DOT})
  set_tests_properties(tree_example PROPERTIES LABELS "cpu;tree")
else()
  graphtree_leave_out("the test of the tree's picture" "it needs the examples, and Graphviz (Debian: graphviz)")
endif()
