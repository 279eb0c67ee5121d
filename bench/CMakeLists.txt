add_subdirectory(replay)

add_executable(graphtree-costs costs.c)
target_link_libraries(graphtree-costs PRIVATE graphtree_nn)
