# Builds template.so in this folder's build folder. The file's name must be the backend's.
cmake_minimum_required(VERSION 3.21)
project(graphtree_template LANGUAGES C)

find_package(Threads REQUIRED)
if(NOT TARGET graphtree::plugin)
  find_package(graphtree REQUIRED)
endif()

add_library(graphtree_template_plugin MODULE template.c)
set_target_properties(graphtree_template_plugin PROPERTIES
  OUTPUT_NAME template PREFIX "" C_VISIBILITY_PRESET hidden LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
# graphtree::plugin is the headers alone: a plugin links nothing of the core.
target_link_libraries(graphtree_template_plugin PRIVATE graphtree::plugin Threads::Threads)
