# What was released keeps working. 0.1/ holds that release's plugin headers, and never changes. If the
# template comes to need later headers, its last version that does not goes in there too.
add_library(plugin_0_1 MODULE ${PROJECT_SOURCE_DIR}/plugins/template/template.c)
target_include_directories(plugin_0_1 PRIVATE 0.1)
target_link_libraries(plugin_0_1 PRIVATE Threads::Threads)
set_target_properties(plugin_0_1 PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
if(TARGET graphtree_command)
  add_test(NAME compat_plugin_0_1 COMMAND sh ${PROJECT_SOURCE_DIR}/tests/check/passes.sh
    $<TARGET_FILE:graphtree_command> plugin $<TARGET_FILE:plugin_0_1>)
  set_tests_properties(compat_plugin_0_1 PROPERTIES LABELS compat ENVIRONMENT ASAN_OPTIONS=allocator_may_return_null=1)
endif()

find_program(GRAPHTREE_ABIDIFF abidiff)
find_program(GRAPHTREE_PYTHON python3)
if(NOT (GRAPHTREE_ABIDIFF AND GRAPHTREE_PYTHON))
  graphtree_leave_out("the ABI check's own test" "it needs python3 and libabigail (Debian: abigail-tools)")
  return()
endif()
add_test(NAME compat_abi_rules COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/abi_rules.sh ${GRAPHTREE_PYTHON} ${PROJECT_SOURCE_DIR})
set_tests_properties(compat_abi_rules PROPERTIES LABELS compat)
