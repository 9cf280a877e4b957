// A host program that knows nothing of xclmatch: looping_load XCLBIN
// It offers the binary to each of XRT's devices in turn, until one accepts it.

#define CL_TARGET_OPENCL_VERSION 120
#include <CL/cl.h>
#include <stdio.h>
#include <string.h>

static unsigned char image[1 << 20];

static int accepts(cl_device_id device, size_t size) {
  const unsigned char *images[] = {image};
  cl_context context = clCreateContext(NULL, 1, &device, NULL, NULL, NULL);
  cl_program program = clCreateProgramWithBinary(context, 1, &device, &size, images, NULL, NULL);
  if (program)
    clReleaseProgram(program);
  clReleaseContext(context);
  return program != NULL;
}

int main(int argc, char **argv) {
  FILE *file = argc > 1 ? fopen(argv[1], "rb") : NULL;
  if (!file)
    return 2;
  const size_t size = fread(image, 1, sizeof image, file);
  fclose(file);

  cl_platform_id platforms[8];
  cl_uint platform_count = 0;
  clGetPlatformIDs(8, platforms, &platform_count);
  for (cl_uint i = 0; i < platform_count; i++) {
    char name[256] = "";
    cl_device_id devices[64];
    cl_uint count = 0;
    clGetPlatformInfo(platforms[i], CL_PLATFORM_NAME, sizeof name, name, NULL);
    if (!strcmp(name, "Xilinx"))
      clGetDeviceIDs(platforms[i], CL_DEVICE_TYPE_ACCELERATOR, 64, devices, &count);
    for (cl_uint j = 0; j < count; j++)
      if (accepts(devices[j], size))
        return 0;
  }
  return 1;
}
