# Defines xclmatch::xclmatch (shared) and xclmatch::static. Where XRT's headers are found it also
# defines xclmatch::xrt, for xclmatch_xrt.hpp; `COMPONENTS xrt` demands that.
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

find_path(XCLMATCH_XRT_INCLUDE_DIR xrt/xrt_device.h
  HINTS $ENV{XILINX_XRT}/include PATHS /opt/xilinx/xrt/include PATH_SUFFIXES xrt)
find_library(XCLMATCH_XRT_COREUTIL xrt_coreutil
  HINTS $ENV{XILINX_XRT} PATHS /opt/xilinx/xrt PATH_SUFFIXES lib lib64)
if(XCLMATCH_XRT_INCLUDE_DIR AND XCLMATCH_XRT_COREUTIL AND NOT TARGET xclmatch::xrt)
  add_library(xclmatch::xrt INTERFACE IMPORTED)
  set_target_properties(xclmatch::xrt PROPERTIES
    INTERFACE_COMPILE_FEATURES cxx_std_17
    INTERFACE_INCLUDE_DIRECTORIES "${XCLMATCH_XRT_INCLUDE_DIR}"
    INTERFACE_LINK_LIBRARIES "xclmatch::xclmatch;${XCLMATCH_XRT_COREUTIL};uuid")
endif()
if(xclmatch_FIND_REQUIRED_xrt AND NOT TARGET xclmatch::xrt)
  set(xclmatch_FOUND FALSE)
  set(xclmatch_NOT_FOUND_MESSAGE "XRT's headers were not found; install libxrt-dev, or set XILINX_XRT")
endif()
