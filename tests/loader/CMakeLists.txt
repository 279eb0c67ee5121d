set(folder ${CMAKE_CURRENT_BINARY_DIR}/plugins)

# The template with its entry renamed: a library with no entry symbol, and the base of the tests' plugins.
add_library(template_slots OBJECT ${PROJECT_SOURCE_DIR}/plugins/template/template.c)
target_compile_definitions(template_slots PRIVATE gtree_plugin_entry=template_entry)
target_link_libraries(template_slots PUBLIC graphtree::plugin Threads::Threads)
add_library(no_entry MODULE $<TARGET_OBJECTS:template_slots>)
set_target_properties(no_entry PROPERTIES PREFIX "" LIBRARY_OUTPUT_DIRECTORY ${folder})
file(WRITE ${folder}/text.so "This file is not a library.\n")

add_library(variant_plugin MODULE variant_plugin.c)
set_target_properties(variant_plugin PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
target_link_libraries(variant_plugin PRIVATE template_slots ${CMAKE_DL_LIBS})
foreach(name good declines major no_slot too_short half_group repeats_cpu repeats_good shorter longer vendor)
  add_custom_command(TARGET variant_plugin POST_BUILD VERBATIM
    COMMAND ${CMAKE_COMMAND} -E copy $<TARGET_FILE:variant_plugin> ${folder}/${name}.so)
endforeach()

add_executable(loader_test loader.c)
add_dependencies(loader_test variant_plugin no_entry graphtree_nn_plugin)
target_compile_definitions(loader_test PRIVATE PLUGINS="${folder}")
target_link_libraries(loader_test PRIVATE graphtree cmocka)
add_test(NAME loader COMMAND loader_test)
# The folder holds no OpenCL driver, so a listing starts none.
set_tests_properties(loader PROPERTIES LABELS cpu ENVIRONMENT OCL_ICD_VENDORS=${folder})
