# Defines xclmatch::xclmatch (shared) and xclmatch::static. Where XRT's headers are found it also
# defines xclmatch::xrt, for xclmatch_xrt.hpp; `COMPONENTS xrt` demands that. It also defines the
# function xclmatch_generate_host.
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

  add_executable(xclmatch::command IMPORTED)
  set_target_properties(xclmatch::command PROPERTIES IMPORTED_LOCATION "${_xclmatch_prefix}/bin/xclmatch")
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

# xclmatch_generate_host(TARGET HEADER BINARY...)
# Lets TARGET include HEADER, a typed wrapper for the kernels of these binary files. It is made again
# when one of them changes, or the instructions beside it do. Its namespace is HEADER's name without
# the extension.
function(xclmatch_generate_host target header)
  set(folder "${CMAKE_CURRENT_BINARY_DIR}/${target}.xclmatch")
  get_filename_component(namespace "${header}" NAME_WE)
  set(binaries "")
  set(instructions "")
  foreach(binary IN LISTS ARGN)
    get_filename_component(binary "${binary}" ABSOLUTE)
    get_filename_component(beside "${binary}" DIRECTORY)
    file(GLOB found CONFIGURE_DEPENDS "${beside}/*insts*" "${beside}/*.elf")
    list(APPEND binaries "${binary}")
    list(APPEND instructions ${found})
  endforeach()
  file(MAKE_DIRECTORY "${folder}")
  # The header is put in place only once it is whole.
  add_custom_command(OUTPUT "${folder}/${header}"
    COMMAND xclmatch::command generate host --language cpp --namespace "${namespace}" ${binaries}
      > "${folder}/${header}.new"
    COMMAND "${CMAKE_COMMAND}" -E rename "${folder}/${header}.new" "${folder}/${header}"
    DEPENDS ${binaries} ${instructions}
    VERBATIM)
  target_sources(${target} PRIVATE "${folder}/${header}")
  target_include_directories(${target} PRIVATE "${folder}")
endfunction()
