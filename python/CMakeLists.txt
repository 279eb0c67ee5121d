# The extension modules, built by pip. All else that the project installs goes inside the package too.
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

# Builds NAME.pyx, in a folder of src/, into the same folder of the package.
function(add_extension target name folder way_to_lib)
  set(sources ${CMAKE_CURRENT_SOURCE_DIR}/src${folder})
  string(REPLACE / . package graphtree${folder})
  file(GLOB cython_sources CONFIGURE_DEPENDS src/*.pxd ${sources}/*.p[xy]*)
  add_custom_command(OUTPUT ${name}.c
    COMMAND Python::Interpreter -m cython --module-name ${package}.${name} -I ${CMAKE_CURRENT_SOURCE_DIR}/src
            ${sources}/${name}.pyx -o ${name}.c
    DEPENDS ${cython_sources} VERBATIM)
  Python_add_library(${target} MODULE WITH_SOABI ${name}.c)
  target_include_directories(${target} PRIVATE src ${sources})
  target_include_directories(${target} SYSTEM PRIVATE ${dlpack_folder})
  target_link_libraries(${target} PRIVATE graphtree Threads::Threads)
  # Cython's output is not written for the project's warnings, and -O3 only makes it slower to compile.
  target_compile_options(${target} PRIVATE -Wno-shadow $<$<COMPILE_LANGUAGE:C>:-Wno-missing-prototypes>
    -Wno-unused-parameter -fno-plt $<$<CONFIG:Release>:-O2>)
  set_target_properties(${target} PROPERTIES
    OUTPUT_NAME ${name} INSTALL_RPATH "$ORIGIN/${way_to_lib}" BUILD_WITH_INSTALL_RPATH ON)
  install(TARGETS ${target} LIBRARY DESTINATION .${folder})
endfunction()

add_extension(graphtree_python _core "" lib)
add_extension(graphtree_torch _native /torch ../lib)

# Without C++, Inductor's C++ kernels are called, and tensors are made, through their Python bindings.
include(CheckLanguage)
check_language(CXX)
if(CMAKE_CXX_COMPILER)
  enable_language(CXX)
  target_sources(graphtree_torch PRIVATE src/torch/cpp_kernel.cpp src/torch/new_tensor.cpp)
endif()

# A wheel cannot hold links. So the library's one file is named by its soname, and the name that a linker looks
# for is a script that points to it.
set_target_properties(graphtree PROPERTIES VERSION ${PROJECT_VERSION_MAJOR})
file(GENERATE OUTPUT libgraphtree.so CONTENT "INPUT($<TARGET_SONAME_FILE_NAME:graphtree>)\n")
install(FILES ${CMAKE_CURRENT_BINARY_DIR}/libgraphtree.so TYPE LIB)
