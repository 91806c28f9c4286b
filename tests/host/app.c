// app KERNEL [undefined | unwritten]: runs a kernel on eight numbers, and prints them.
#include <CL/cl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static const char *shift = "kernel void shift(global int *data) {\n"
                           "    int next = get_global_id(0) + 1;\n"
                           "    data[next] = next;\n" // @shift
                           "}\n";

int main(int argc, char **argv) {
    static char text[4096];
    FILE *file = fopen("kernels.cl", "r");
    text[fread(text, 1, sizeof text - 1, file)] = 0;
    fclose(file);
    const char *source = strcmp(argv[1], "shift") ? text : shift;
    const char *contents = argc > 2 ? argv[2] : "";

    cl_platform_id platform;
    cl_device_id device;
    clGetPlatformIDs(1, &platform, NULL);
    clGetDeviceIDs(platform, CL_DEVICE_TYPE_DEFAULT, 1, &device, NULL);
    cl_context context = clCreateContext(NULL, 1, &device, NULL, NULL, NULL);
    cl_command_queue queue = clCreateCommandQueueWithProperties(context, device, NULL, NULL);
    cl_program program = clCreateProgramWithSource(context, 1, &source, NULL, NULL);
    clBuildProgram(program, 1, &device, "", NULL, NULL);
    cl_kernel kernel = clCreateKernel(program, argv[1], NULL);

    size_t count = 8, group = 4, bytes = count * sizeof(int);
    int *numbers = malloc(bytes); // @malloc
    for (size_t i = 0; i < count; i++)
        if (i != 5 || strcmp(contents, "undefined"))
            numbers[i] = i;
    cl_mem data = clCreateBuffer(context, CL_MEM_READ_WRITE, bytes, NULL, NULL); // @buffer
    if (strcmp(contents, "unwritten"))
        clEnqueueWriteBuffer(queue, data, CL_TRUE, 0, bytes, numbers, 0, NULL, NULL);
    clSetKernelArg(kernel, 0, sizeof data, &data);
    if (!strcmp(argv[1], "reverse")) {
        struct { int count; float weights[2]; } settings = {7, {0.25f, 0.75f}};
        clSetKernelArg(kernel, 1, sizeof settings, &settings);
        clSetKernelArg(kernel, 2, group * sizeof(int), NULL);
    }
    clEnqueueNDRangeKernel(queue, kernel, 1, NULL, &count, &group, 0, NULL, NULL); // @launch
    clEnqueueReadBuffer(queue, data, CL_TRUE, 0, bytes, numbers, 0, NULL, NULL);
    for (size_t i = 0; i < count; i++)
        if (numbers[i] >= 0) // @use
            printf("%d ", numbers[i]);
    puts("");

    free(numbers);
    clReleaseMemObject(data);
    clReleaseKernel(kernel);
    clReleaseProgram(program);
    clReleaseCommandQueue(queue);
    clReleaseContext(context);
}
