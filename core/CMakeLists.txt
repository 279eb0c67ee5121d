file(GLOB sources CONFIGURE_DEPENDS */*.c ../backends/cpu/*.c ../backends/meta/*.c)
add_library(graphtree SHARED ${sources})
target_include_directories(graphtree PUBLIC ${PROJECT_SOURCE_DIR}/include PRIVATE . ../backends)
target_link_libraries(graphtree PRIVATE Threads::Threads ${CMAKE_DL_LIBS} m)
# Calls between the library's own functions need not pass through the dynamic linker's tables.
target_compile_options(graphtree PRIVATE -fno-semantic-interposition -fno-plt)
target_link_options(graphtree PRIVATE -Wl,-Bsymbolic-functions -Wl,-z,nodelete)

# What a plugin builds against: the headers alone.
add_library(graphtree_plugin INTERFACE)
target_include_directories(graphtree_plugin INTERFACE $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>)
set_target_properties(graphtree_plugin PROPERTIES EXPORT_NAME plugin)
add_library(graphtree::plugin ALIAS graphtree_plugin)
