# A Level Zero driver for tests, never installed. docs/simulated-drivers.md says what it enforces.
# Where it is built, the target simulated_level_zero exists, and the global property
# GRAPHTREE_LEVEL_ZERO_ENVIRONMENT holds the variables that make the real loader use it.
find_path(LEVEL_ZERO_DDI_DIR level_zero/ze_ddi.h)
find_library(LEVEL_ZERO_LOADER ze_loader)
find_path(LLVM_14_INCLUDE_DIR llvm-c/Core.h PATHS /usr/lib/llvm-14/include NO_DEFAULT_PATH)
find_library(LLVM_14_LIBRARY LLVM-14)
if(NOT (LEVEL_ZERO_DDI_DIR AND LEVEL_ZERO_LOADER AND LLVM_14_INCLUDE_DIR AND LLVM_14_LIBRARY AND GRAPHTREE_HAVE_SPIRV))
  graphtree_leave_out("the Level Zero test driver" "it needs Debian's libze-dev, llvm-14-dev, clang-14 and llvm-spirv-14")
  return()
endif()
add_compile_options(-Wno-unused-parameter)
include_directories(SYSTEM ${LEVEL_ZERO_DDI_DIR})

# What compiles a module. A change to any of it empties the cache.
add_executable(simze_retarget compiler/retarget.c)
set_target_properties(simze_retarget PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
target_include_directories(simze_retarget SYSTEM PRIVATE ${LLVM_14_INCLUDE_DIR})
target_link_libraries(simze_retarget PRIVATE ${LLVM_14_LIBRARY})
target_compile_options(simze_retarget PRIVATE -fno-sanitize=all)
target_link_options(simze_retarget PRIVATE -fno-sanitize=all)
file(READ compiler/compile.sh.in script)
string(CONFIGURE "${script}" script @ONLY)
file(GENERATE OUTPUT compile.sh CONTENT "${script}")
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS compiler/compile.sh.in)
add_custom_command(OUTPUT builtins.o VERBATIM
  DEPENDS compiler/builtins.c compiler/interface.h compiler/compile.sh.in simze_retarget
  COMMAND ${CMAKE_COMMAND} -E rm -rf cache
  COMMAND ${GRAPHTREE_SPIRV_CLANG} -O2 -fPIC -fno-builtin -c ${CMAKE_CURRENT_SOURCE_DIR}/compiler/builtins.c -o builtins.o)
add_custom_target(simze_compiler DEPENDS builtins.o)

file(GLOB sources CONFIGURE_DEPENDS driver/*.c)
add_library(simulated_level_zero MODULE ${sources})
add_dependencies(simulated_level_zero simze_compiler)
set_target_properties(simulated_level_zero PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests/drivers)
target_compile_definitions(simulated_level_zero PRIVATE SIMZE_FOLDER="${CMAKE_CURRENT_BINARY_DIR}")
target_compile_options(simulated_level_zero PRIVATE -O2)
target_link_libraries(simulated_level_zero PRIVATE Threads::Threads ${CMAKE_DL_LIBS})
target_link_options(simulated_level_zero PRIVATE LINKER:-z,nodelete)

set(environment ZE_ENABLE_ALT_DRIVERS=${PROJECT_BINARY_DIR}/tests/drivers/libsimulated_level_zero.so
  ZE_ENABLE_VALIDATION_LAYER=1 ZE_ENABLE_PARAMETER_VALIDATION=1 ZE_ENABLE_HANDLE_LIFETIME=1)
set_property(GLOBAL PROPERTY GRAPHTREE_LEVEL_ZERO_ENVIRONMENT ${environment})

add_library(simze_bench STATIC rules/bench.c)
graphtree_embed_spirv(simze_bench rule_kernels rules/kernels.cl)
graphtree_embed_spirv(simze_bench barrier_kernel rules/barrier.cl)
target_link_libraries(simze_bench PUBLIC cmocka ${LEVEL_ZERO_LOADER})
add_dependencies(simze_bench simulated_level_zero)
foreach(name legal illegal)
  add_executable(simze_${name} rules/${name}.c)
  target_link_libraries(simze_${name} PRIVATE simze_bench)
  add_test(NAME simze_${name} COMMAND simze_${name})
  set_tests_properties(simze_${name} PROPERTIES LABELS level_zero ENVIRONMENT "${environment}")
endforeach()
