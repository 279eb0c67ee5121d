cmake_minimum_required(VERSION 3.21)
project(graphtree VERSION 0.1.0 LANGUAGES C DESCRIPTION "Record device work once, replay it with one submission")

option(GRAPHTREE_TESTS "Build the tests" ${PROJECT_IS_TOP_LEVEL})
option(GRAPHTREE_PROGRAMS "Build the command, the benchmark and the examples" ${PROJECT_IS_TOP_LEVEL})
option(GRAPHTREE_WERROR "Treat warnings as errors" OFF)
set(GRAPHTREE_SANITIZE "" CACHE STRING "Sanitizers to build with, such as address,undefined")

include(cmake/Settings.cmake)
include(cmake/Dependencies.cmake)

add_subdirectory(core)
if(GRAPHTREE_PROGRAMS)
  add_subdirectory(tools)
endif()
if(GRAPHTREE_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
