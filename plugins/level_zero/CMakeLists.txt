# Needs only the headers: the loader is opened at run time.
find_path(LEVEL_ZERO_INCLUDE_DIR level_zero/ze_api.h)
if(NOT LEVEL_ZERO_INCLUDE_DIR)
  graphtree_leave_out("the level_zero backend" "level_zero/ze_api.h was not found (Debian: libze-dev)")
  return()
endif()
file(GLOB sources CONFIGURE_DEPENDS *.c)
graphtree_add_plugin(level_zero ${sources})
target_include_directories(graphtree_level_zero_plugin SYSTEM PRIVATE ${LEVEL_ZERO_INCLUDE_DIR})
