// A host program that knows nothing of xclmatch: bare_load XCLBIN INDEX [PCI_ADDRESS]
// It programs XRT's device of that index, and fails if that device has another address.

#define CL_TARGET_OPENCL_VERSION 120
#include <CL/cl.h>
#include <assert.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static cl_device_id find(unsigned index) {
  cl_platform_id platforms[8];
  cl_device_id devices[64];
  cl_uint count = 0;
  clGetPlatformIDs(8, platforms, &count);
  for (cl_uint i = 0; i < count; i++) {
    char name[256] = "";
    clGetPlatformInfo(platforms[i], CL_PLATFORM_NAME, sizeof name, name, NULL);
    if (!strcmp(name, "Xilinx")) {
      clGetDeviceIDs(platforms[i], CL_DEVICE_TYPE_ALL, 64, devices, &count);
      return index < count ? devices[index] : NULL;
    }
  }
  return NULL;
}

int main(int argc, char **argv) {
  cl_device_id device = find((unsigned)atoi(argv[2]));
  assert(device);
  if (argc > 3) {
    char address[64] = "";
    clGetDeviceInfo(device, 0x1120, sizeof address, address, NULL);
    assert(!strcmp(address, argv[3]));
  }

  FILE *file = fopen(argv[1], "rb");
  assert(file);
  fseek(file, 0, SEEK_END);
  size_t size = (size_t)ftell(file);
  rewind(file);
  unsigned char *bytes = malloc(size);
  size = fread(bytes, 1, size, file);
  fclose(file);

  cl_context context = clCreateContext(NULL, 1, &device, NULL, NULL, NULL);
  const unsigned char *images[] = {bytes};
  cl_program program = clCreateProgramWithBinary(context, 1, &device, &size, images, NULL, NULL);
  assert(program);
  clBuildProgram(program, 1, &device, "", NULL, NULL);
  cl_kernel kernel = clCreateKernel(program, "vadd", NULL);
  assert(kernel);
  clReleaseKernel(kernel);
  clReleaseProgram(program);
  clReleaseContext(context);
  free(bytes);
  return 0;
}
