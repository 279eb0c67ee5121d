foreach(name tensors commands)
  graphtree_device_test(core_${name} SOURCES ${name}.c LIBRARIES test_support)
endforeach()
foreach(name lazy_init misuse verify showing)
  graphtree_device_test(core_${name} SOURCES ${name}.c LIBRARIES test_support ONLY cpu)
endforeach()

add_test(NAME core_structure COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/structure.sh)
