# The extension module, built by pip. The library and the plugins go inside the package, in lib/.
find_package(Python REQUIRED COMPONENTS Interpreter Development.Module)

execute_process(
  COMMAND ${Python_EXECUTABLE} -c
          "import importlib.util as u; print(u.find_spec('tvm_ffi').submodule_search_locations[0])"
  OUTPUT_VARIABLE tvm_ffi OUTPUT_STRIP_TRAILING_WHITESPACE ERROR_QUIET)
find_path(dlpack_folder dlpack/dlpack.h HINTS ${tvm_ffi}/include ${tvm_ffi}/3rdparty/dlpack/include NO_CACHE)
if(dlpack_folder)
  file(STRINGS ${dlpack_folder}/dlpack/dlpack.h is_versioned REGEX "define DLPACK_MAJOR_VERSION")
endif()
if(NOT is_versioned)
  message(FATAL_ERROR "The Python package needs dlpack.h 1.0 or later: pip install apache-tvm-ffi")
endif()

file(GLOB cython_sources CONFIGURE_DEPENDS src/*)
add_custom_command(OUTPUT _core.c
  COMMAND Python::Interpreter -m cython --module-name graphtree._core
          ${CMAKE_CURRENT_SOURCE_DIR}/src/_core.pyx -o _core.c
  DEPENDS ${cython_sources} VERBATIM)
Python_add_library(graphtree_python MODULE WITH_SOABI _core.c)
target_include_directories(graphtree_python PRIVATE src)
target_include_directories(graphtree_python SYSTEM PRIVATE ${dlpack_folder})
target_link_libraries(graphtree_python PRIVATE graphtree Threads::Threads)
# Cython's output is not written for the project's warnings, and -O3 only makes it slower to compile.
target_compile_options(graphtree_python PRIVATE
  -Wno-shadow -Wno-missing-prototypes -Wno-unused-parameter -fno-plt $<$<CONFIG:Release>:-O2>)
set_target_properties(graphtree_python PROPERTIES
  OUTPUT_NAME _core INSTALL_RPATH "$ORIGIN/lib" BUILD_WITH_INSTALL_RPATH ON)

install(TARGETS graphtree_python LIBRARY DESTINATION graphtree COMPONENT python)
# A wheel cannot hold links, so the library goes in once, under its soname.
install(PROGRAMS $<TARGET_FILE:graphtree> DESTINATION graphtree/lib
        RENAME $<TARGET_SONAME_FILE_NAME:graphtree> COMPONENT python)
foreach(plugin cuda level_zero nn opencl)
  if(TARGET graphtree_${plugin}_plugin)
    add_dependencies(graphtree_python graphtree_${plugin}_plugin)
    install(PROGRAMS $<TARGET_FILE:graphtree_${plugin}_plugin> DESTINATION graphtree/lib/graphtree
            COMPONENT python)
  endif()
endforeach()
