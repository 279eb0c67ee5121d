file(GLOB sources CONFIGURE_DEPENDS */*.c)
add_library(graphtree SHARED ${sources})
target_include_directories(graphtree PUBLIC ${PROJECT_SOURCE_DIR}/include PRIVATE .)
target_link_libraries(graphtree PRIVATE Threads::Threads ${CMAKE_DL_LIBS} m)
