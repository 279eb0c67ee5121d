# A host outside the checkout. It fetches graphtree from REPOSITORY if that is set, and otherwise finds it.
cmake_minimum_required(VERSION 3.21)
project(host LANGUAGES C)
enable_testing()

if(REPOSITORY)
  include(FetchContent)
  FetchContent_Declare(graphtree GIT_REPOSITORY ${REPOSITORY} GIT_TAG main)
  FetchContent_MakeAvailable(graphtree)
else()
  find_package(graphtree 0.1 REQUIRED)
endif()

foreach(library graphtree nn static)
  add_executable(host_${library} host.c)
  target_link_libraries(host_${library} PRIVATE graphtree::${library})
endforeach()
graphtree_copy_plugins(host_static)
