# Defines xclmatch::xclmatch (shared) and xclmatch::static.
get_filename_component(_xclmatch_prefix "${CMAKE_CURRENT_LIST_DIR}" REALPATH)
get_filename_component(_xclmatch_prefix "${_xclmatch_prefix}/../../.." ABSOLUTE)

if(NOT TARGET xclmatch::xclmatch)
  add_library(xclmatch::xclmatch SHARED IMPORTED)
  set_target_properties(xclmatch::xclmatch PROPERTIES
    IMPORTED_LOCATION "${_xclmatch_prefix}/lib/libxclmatch.so.0"
    IMPORTED_SONAME libxclmatch.so.0
    INTERFACE_INCLUDE_DIRECTORIES "${_xclmatch_prefix}/include")

  add_library(xclmatch::static STATIC IMPORTED)
  set_target_properties(xclmatch::static PROPERTIES
    IMPORTED_LOCATION "${_xclmatch_prefix}/lib/libxclmatch.a"
    INTERFACE_INCLUDE_DIRECTORIES "${_xclmatch_prefix}/include"
    INTERFACE_LINK_LIBRARIES "pthread;dl;m")
endif()
unset(_xclmatch_prefix)
