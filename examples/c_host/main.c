/* A C program that lends its OpenCL context, queue and buffer to the Rust library in src/lib.rs.
 *
 *     cargo build -p triga-example-c-host
 *     cc examples/c_host/main.c -o target/c_host -Ltarget/debug -lsmoother -lOpenCL -Wl,-rpath,'$ORIGIN/debug'
 *     target/c_host
 */

#define CL_TARGET_OPENCL_VERSION 120
#include <CL/cl.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>

typedef struct Smoother Smoother;
Smoother *smoother_open(cl_context context, cl_command_queue queue);
bool smoother_run(const Smoother *smoother, cl_mem signal, size_t offset, size_t count);
void smoother_close(Smoother *smoother);
const char *smoother_last_error(void);

enum { HEADER = 3, COUNT = 1000, TOTAL = HEADER + COUNT };

static void require(bool condition, const char *message) {
    if (!condition) {
        fprintf(stderr, "error: %s\n", message);
        exit(EXIT_FAILURE);
    }
}

int main(void) {
    cl_platform_id platform;
    cl_device_id device;
    require(clGetPlatformIDs(1, &platform, NULL) == CL_SUCCESS, "there is no OpenCL platform");
    require(clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, 1, &device, NULL) == CL_SUCCESS, "there is no device");

    float before[TOTAL], after[TOTAL];
    for (int i = 0; i < TOTAL; i++) before[i] = (float)(i * i % 17);
    cl_context context = clCreateContext(NULL, 1, &device, NULL, NULL, NULL);
    cl_command_queue queue = clCreateCommandQueue(context, device, 0, NULL);
    cl_mem buffer = clCreateBuffer(context, CL_MEM_COPY_HOST_PTR, sizeof before, before, NULL);
    require(context && queue && buffer, "OpenCL could not be set up");

    Smoother *smoother = smoother_open(context, queue);
    require(smoother != NULL, smoother_last_error());
    require(!smoother_run(smoother, buffer, 0, TOTAL + 1), "a buffer that is too small was accepted");
    printf("rejected, as expected: %s\n", smoother_last_error());
    bool enqueued = smoother_run(smoother, buffer, HEADER * sizeof(float), COUNT);
    require(enqueued, smoother_last_error());

    /* The work is in the same in-order queue, so this read needs no wait. */
    cl_int status = clEnqueueReadBuffer(queue, buffer, CL_TRUE, 0, sizeof after, after, 0, NULL, NULL);
    require(status == CL_SUCCESS, "the buffer could not be read");
    smoother_close(smoother);

    const float *signal = before + HEADER;
    for (int i = 0; i < HEADER; i++) require(after[i] == before[i], "the header has changed");
    for (int i = 0; i < COUNT; i++) {
        float neighbours = signal[(i + COUNT - 1) % COUNT] + signal[(i + 1) % COUNT];
        require(after[HEADER + i] == 0.25f * neighbours + 0.5f * signal[i], "a smoothed value is wrong");
    }
    printf("smoothed %d values in place\n", COUNT);

    require(clReleaseMemObject(buffer) == CL_SUCCESS && clReleaseCommandQueue(queue) == CL_SUCCESS &&
                clReleaseContext(context) == CL_SUCCESS,
            "releasing the OpenCL handles failed");
    return EXIT_SUCCESS;
}
