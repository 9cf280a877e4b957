// The least that a program can do to load several cards at once: bare_threads XCLBIN COUNT
// It reads the file once, and programs the first COUNT devices on a thread each.

#define CL_TARGET_OPENCL_VERSION 120
#include <CL/cl.h>
#include <assert.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static unsigned char *bytes;
static size_t size;

static void *load(void *argument) {
  cl_device_id *device = argument;
  cl_context context = clCreateContext(NULL, 1, device, NULL, NULL, NULL);
  const unsigned char *images[] = {bytes};
  cl_program program = clCreateProgramWithBinary(context, 1, device, &size, images, NULL, NULL);
  assert(program);
  clBuildProgram(program, 1, device, "", NULL, NULL);
  cl_kernel kernel = clCreateKernel(program, "vadd", NULL);
  assert(kernel);
  clReleaseKernel(kernel);
  clReleaseProgram(program);
  clReleaseContext(context);
  return NULL;
}

int main(int argc, char **argv) {
  assert(argc == 3);
  FILE *file = fopen(argv[1], "rb");
  assert(file);
  fseek(file, 0, SEEK_END);
  size = (size_t)ftell(file);
  rewind(file);
  bytes = malloc(size);
  size = fread(bytes, 1, size, file);
  fclose(file);

  cl_platform_id platforms[8];
  cl_device_id devices[64];
  cl_uint count = 0, found = 0, wanted = (cl_uint)atoi(argv[2]);
  clGetPlatformIDs(8, platforms, &count);
  for (cl_uint i = 0; i < count; i++) {
    char name[256] = "";
    clGetPlatformInfo(platforms[i], CL_PLATFORM_NAME, sizeof name, name, NULL);
    if (!strcmp(name, "Xilinx"))
      clGetDeviceIDs(platforms[i], CL_DEVICE_TYPE_ALL, 64, devices, &found);
  }
  assert(wanted <= found);
  pthread_t threads[64];
  for (cl_uint i = 0; i < wanted; i++)
    pthread_create(&threads[i], NULL, load, &devices[i]);
  for (cl_uint i = 0; i < wanted; i++)
    pthread_join(threads[i], NULL);
  return 0;
}
