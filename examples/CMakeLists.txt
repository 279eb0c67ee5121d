# Each folder with a CMakeLists.txt is an example.
file(GLOB examples CONFIGURE_DEPENDS */CMakeLists.txt)
foreach(list IN LISTS examples)
  get_filename_component(folder ${list} DIRECTORY)
  add_subdirectory(${folder})
endforeach()
