# graphtree_copy_plugins(TARGET): after linking TARGET, copies the plugins to graphtree/ beside it.
# The core looks for plugins beside the file that holds it, which with graphtree::static is the host.
function(graphtree_copy_plugins target)
  get_property(plugins GLOBAL PROPERTY GRAPHTREE_PLUGIN_DIR)
  add_custom_command(TARGET ${target} POST_BUILD VERBATIM
    COMMAND ${CMAKE_COMMAND} -E copy_directory ${plugins} $<TARGET_FILE_DIR:${target}>/graphtree)
endfunction()
