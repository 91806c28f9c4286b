// Children that `fork` makes after OpenCL is in use. A comment gives the findings expected.
#include "common.h"

#include <sys/wait.h>
#include <unistd.h>

enum { MANY = 1 << 18 };

// Returns in the child. The parent goes on once that has succeeded.
static int is_child(void) {
    int code;
    if (fork() == 0) return alarm(60), 1;
    wait(&code);
    EXPECT(code == 0);
    return 0;
}

void a_child_polls_its_parents_event(void) { // clean
    cl_mem data = zeros(4);
    cl_event gate = clCreateUserEvent(context, NULL), done = put(queue, data, 0, 4, 7, gate);
    is_child();
    OK(clSetUserEventStatus(gate, CL_COMPLETE));
    while (status(done) != CL_COMPLETE) continue;
    EXPECT(element(data, 3) == 7);
}

void a_child_has_threads_of_its_own(void) { // out-of-bounds
    cl_mem data = zeros(MANY);
    put(queue, data, 0, MANY, 1, NULL);
    OK(clFinish(queue));
    if (!is_child()) return;
    launch(queue, kernel_on("step_up", data), 1, MANY, NULL);
    EXPECT(element(data, MANY - 1) == 2);
}

static void fork_while_a_kernel_runs(int child_polls) {
    volatile int *go;
    cl_event done = launch(queue, spinning_kernel(&go), 0, 1, NULL);
    while (status(done) != CL_RUNNING) continue;
    if (is_child()) EXPECT(!child_polls || status(done) == CL_OUT_OF_RESOURCES);
    *go = 1;
    OK(clReleaseCommandQueue(queue));
}

void a_child_of_a_busy_parent_only_cleans_up(void) { // clean
    fork_while_a_kernel_runs(0);
}

void a_child_of_a_busy_parent_polls(void) {
    fork_while_a_kernel_runs(1);
}
