add_executable(branches branches.c)
target_link_libraries(branches PRIVATE graphtree graphtree_nn)
add_dependencies(branches graphtree_nn_plugin)
