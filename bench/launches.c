// Launches one kernel many times on the first GPU, or else the first device.
// It prints its times as JSON.
// usage: launches COUNT TURNS [events] [waits] [crashes] [unordered]
// With `unordered` the queue is out of order, and each launch has its own slice of the buffer.
#include <CL/cl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

static const char *source = "kernel void spin(global float *x, int turns) {\n"
                            "  float v = x[get_global_id(0)];\n"
                            "  for (int i = 0; i < turns; i++) v = v * 0.999f + 1.0f;\n"
                            "  x[get_global_id(0)] = v;\n"
                            "}\n";

static double now(void) {
  struct timespec time;
  clock_gettime(CLOCK_MONOTONIC, &time);
  return time.tv_sec + time.tv_nsec * 1e-9;
}

static int has(char **words, const char *word) {
  while (*words && strcmp(*words, word)) words++;
  return *words != NULL;
}

static cl_device_id find(cl_device_type type) {
  cl_platform_id platforms[16] = {0};
  cl_device_id device;
  clGetPlatformIDs(15, platforms, NULL);
  for (int i = 0; platforms[i]; i++)
    if (!clGetDeviceIDs(platforms[i], type, 1, &device, NULL)) return device;
  return NULL;
}

int main(int argc, char **argv) {
  if (argc < 3) return 2;
  int count = atoi(argv[1]), turns = atoi(argv[2]);
  int has_events = has(argv, "events"), waits = has(argv, "waits");
  int is_unordered = has(argv, "unordered");
  cl_device_id device = find(CL_DEVICE_TYPE_GPU);
  if (!device && !(device = find(CL_DEVICE_TYPE_ALL))) return 3;
  cl_context context = clCreateContext(NULL, 1, &device, NULL, NULL, NULL);
  cl_queue_properties flags = (has_events ? CL_QUEUE_PROFILING_ENABLE : 0) |
                              (is_unordered ? CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE : 0);
  cl_queue_properties wanted[] = {CL_QUEUE_PROPERTIES, flags, 0};
  cl_command_queue queue =
      clCreateCommandQueueWithProperties(context, device, flags ? wanted : NULL, NULL);
  cl_program program = clCreateProgramWithSource(context, 1, &source, NULL, NULL);
  if (clBuildProgram(program, 0, NULL, "", NULL, NULL)) return 3;
  cl_kernel kernel = clCreateKernel(program, "spin", NULL);
  size_t items = 256, bytes = sizeof(float) * items * (is_unordered ? count : 1);
  cl_mem buffer = clCreateBuffer(context, 0, bytes, NULL, NULL);
  clEnqueueWriteBuffer(queue, buffer, CL_TRUE, 0, bytes, calloc(bytes, 1), 0, NULL, NULL);
  clSetKernelArg(kernel, 0, sizeof buffer, &buffer);
  clSetKernelArg(kernel, 1, sizeof turns, &turns);

  cl_event *events = calloc(count, sizeof *events);
  double began = now();
  for (int i = 0; i < count; i++) {
    cl_event *event = has_events ? &events[i] : NULL;
    size_t first = is_unordered ? i * items : 0;
    if (clEnqueueNDRangeKernel(queue, kernel, 1, &first, &items, NULL, 0, NULL, event)) return 3;
    if (waits) clFinish(queue);
  }
  clFinish(queue);
  double seconds = now() - began;
  if (has(argv, "crashes")) abort();

  cl_ulong total = 0, start, end;
  for (int i = 0; has_events && i < count; i++) {
    clGetEventProfilingInfo(events[i], CL_PROFILING_COMMAND_START, sizeof start, &start, NULL);
    clGetEventProfilingInfo(events[i], CL_PROFILING_COMMAND_END, sizeof end, &end, NULL);
    total += end - start;
  }
  printf("{\"seconds\": %.6f, \"kernel_us\": %.3f}\n", seconds, total / 1000.0);
}
