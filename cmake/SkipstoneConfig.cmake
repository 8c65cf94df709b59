# find_package(Skipstone), from the unpacked archive. Its target brings Arrow's headers and library with it.
if(TARGET Skipstone::skipstone)
  return()
endif()
get_filename_component(_skipstone_root "${CMAKE_CURRENT_LIST_DIR}/../../.." ABSOLUTE)
file(GLOB _skipstone_arrow "${_skipstone_root}/lib/skipstone-libarrow.so.*")

add_library(Skipstone::skipstone SHARED IMPORTED)
set_target_properties(Skipstone::skipstone PROPERTIES
    IMPORTED_LOCATION "${_skipstone_root}/lib/libskipstone.so"
    INTERFACE_INCLUDE_DIRECTORIES "${_skipstone_root}/include"
    INTERFACE_COMPILE_FEATURES cxx_std_20
    INTERFACE_LINK_LIBRARIES "${_skipstone_arrow};${_skipstone_root}/lib/skipstone-libstdc++.so.6")
unset(_skipstone_root)
unset(_skipstone_arrow)
