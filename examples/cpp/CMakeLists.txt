cmake_minimum_required(VERSION 3.16)
project(xclmatch_examples CXX)
set(CMAKE_CXX_STANDARD 17)
find_package(OpenCL REQUIRED)

find_package(xclmatch 0.1 REQUIRED)
add_executable(multi_card multi_card.cpp)
target_link_libraries(multi_card xclmatch::xclmatch OpenCL::OpenCL)

add_executable(single_card single_card.cpp)
target_link_libraries(single_card xclmatch::static OpenCL::OpenCL)

find_package(xclmatch REQUIRED COMPONENTS xrt)
add_executable(native native.cpp)
target_link_libraries(native xclmatch::xrt)

set(VADD_XCLBIN ../../fixtures/bins/final.xclbin CACHE STRING "A build of the kernel vadd")
add_executable(typed typed.cpp)
target_link_libraries(typed xclmatch::xrt)
xclmatch_generate_host(typed kernels.hpp ${VADD_XCLBIN})
