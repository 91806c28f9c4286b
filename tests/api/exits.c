// Processes that end while launches are pending. A comment gives the findings expected, or
// `no-verdict` where a launch is lost.
#include "common.h"

#include <pthread.h>
#include <sys/wait.h>
#include <unistd.h>

// Enqueues a launch that cannot end by itself, and returns once it is running.
static void start_endless_launch(void) {
    volatile int *go;
    cl_event done = launch(queue, spinning_kernel(&go), 0, 1, NULL);
    while (status(done) != CL_RUNNING) continue;
}

// Runs a function in a child, whose ending the parent ignores.
static void in_child(void (*function)(void)) {
    if (fork() == 0) function();
    wait(NULL);
}

void exit_runs_what_is_pending(void) { // out-of-bounds
    put(queue, zeros(4), 0, 5, 1, NULL);
}

void immediate_exit(void) { // no-verdict
    start_endless_launch();
    _exit(0);
}

void quick_exit_skips_handlers(void) { // no-verdict
    start_endless_launch();
    quick_exit(0);
}

void exec_replaces_the_program(void) { // no-verdict
    start_endless_launch();
    execlp("true", "true", NULL);
}

static void start_and_abort(void) {
    start_endless_launch();
    abort();
}

void a_child_aborts(void) { // no-verdict
    in_child(start_and_abort);
}

static void *wait_for(void *done) {
    clWaitForEvents(1, done);
    return NULL;
}

void another_thread_is_in_a_launch(void) { // no-verdict
    volatile int *go;
    pthread_t thread;
    static cl_event done;
    done = launch(queue, spinning_kernel(&go), 0, 1, NULL);
    pthread_create(&thread, NULL, wait_for, &done);
    while (status(done) != CL_RUNNING) continue;
    _exit(0);
}

void a_user_event_releases_a_chain(void) { // no-verdict
    volatile int *go;
    cl_event gate = clCreateUserEvent(context, NULL);
    put(queue, zeros(4), 0, 4, 1, gate);
    launch(queue, spinning_kernel(&go), 0, 1, NULL);
    OK(clSetUserEventStatus(gate, CL_COMPLETE));
    _exit(0);
}

static void launch_many_and_wait(void) {
    cl_mem data = zeros(4);
    for (int i = 0; i < 100; i++) put(queue, data, 0, 4, i, NULL);
    OK(clFinish(queue));
    _exit(0);
}

void a_child_waits_and_exits_at_once(void) { // clean
    in_child(launch_many_and_wait);
}

static void exit_at_once(void) {
    _exit(0);
}

void a_child_drops_what_it_inherited(void) { // clean
    put(queue, zeros(4), 0, 4, 1, NULL);
    in_child(exit_at_once);
    OK(clFinish(queue));
}

static void finish_and_exit(void) {
    clFinish(queue);
    _exit(0);
}

void both_processes_run_an_inherited_launch(void) { // clean
    put(queue, zeros(4), 0, 4, 1, NULL);
    in_child(finish_and_exit);
    OK(clFinish(queue));
}

void a_user_event_is_never_set(void) { // clean
    cl_mem data = zeros(4);
    put(queue, data, 0, 4, 1, NULL);
    put(queue, data, 0, 4, 2, clCreateUserEvent(context, NULL));
    launch(queue, kernel_on("step_up", data), 0, 4, NULL);
}

void a_refused_launch_is_ignored(void) { // clean
    size_t global = 4, local = 3;
    cl_mem data = zeros(4);
    put(queue, data, 0, 4, 1, NULL);
    cl_kernel kernel = kernel_on("step_up", data);
    clEnqueueNDRangeKernel(queue, kernel, 1, NULL, &global, &local, 0, NULL, NULL);
    OK(clFinish(queue));
}

void a_daemon_launches_later(void) { // out-of-bounds
    if (fork() != 0) return;
    setsid();
    for (int descriptor = 0; descriptor < 64; descriptor++) close(descriptor);
    usleep(300000);
    put(queue, zeros(4), 0, 5, 1, NULL);
}

void a_daemon_stays_idle(void) {
    if (fork() != 0) return;
    for (int descriptor = 0; descriptor < 64; descriptor++) close(descriptor);
    sleep(4);
}
