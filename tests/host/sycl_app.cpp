// sycl_app CASE: runs one kernel on eight numbers, and prints them.
#include <cstdio>
#include <cstdlib>
#include <string>
#include <sycl/sycl.hpp>

int square(int n) {
    int product = n * n; // @square
    return product;
}

void reverse(sycl::queue &queue, int *numbers) {
    sycl::buffer<int> buffer(numbers, 8);
    int bonus = 3;
    queue.submit([&](sycl::handler &handler) {
        sycl::accessor data(buffer, handler);
        sycl::local_accessor<int> tile(4, handler);
        handler.parallel_for<class Reverse>(sycl::nd_range<1>(8, 4), [=](sycl::nd_item<1> item) {
            int id = item.get_global_id(0); // @first
            int place = item.get_local_id(0);
            sycl::float4 colour(id, 1, 2, 3);
            int own = data[id];
            int squared = square(own); // @call
            tile[place] = squared;
            sycl::group_barrier(item.get_group()); // @barrier
            int total = bonus; // @after
            total += tile[3 - place];
            data[id] = total; // @store
        });
    });
}

int main(int argc, char **argv) {
    std::string name = argv[1];
    sycl::queue queue;
    int *numbers = static_cast<int *>(std::malloc(8 * sizeof(int))); // @malloc
    for (int i = 0; i < 8; i++)
        if (i != 5 || argc < 3)
            numbers[i] = i;
    int *data = sycl::malloc_device<int>(8, queue); // @allocate
    queue.copy(numbers, data, 8).wait();
    sycl::nd_range<1> range(8, 4);
    if (name == "shift") {
        queue.parallel_for<class Shift>(range, [=](sycl::nd_item<1> item) {
            data[item.get_global_id(0) + 1] = 1; // @shift
        });
    } else if (name == "decide") {
        queue.parallel_for<class Decide>(range, [=](sycl::nd_item<1> item) {
            if (data[item.get_global_id(0)] > 3) // @decide
                data[item.get_global_id(0)] = 0;
        });
    } else if (name == "twice") {
        queue.parallel_for<class Twice>(range, [=](sycl::nd_item<1> item) {
            data[item.get_global_id(0)] *= 2;
        });
    } else if (name == "freed") {
        int *gone = sycl::malloc_device<int>(8, queue);
        sycl::free(gone, queue); // @free
        queue.single_task([=] { data[0] = gone[0]; }); // @freed
    } else if (name == "busy") {
        queue.single_task<class Busy>([=] {
            unsigned state = data[1];
            for (int round = 0; round < 1000000; round++)
                state = (state * 1664525 + 1013904223) ^ (state >> 7) ^ (state << 9); // @hot
            data[1] = state;
        });
    }
    queue.wait();
    queue.copy(data, numbers, 8).wait();
    if (name == "reverse")
        reverse(queue, numbers);
    for (int i = 0; i < 8; i++)
        if (numbers[i] >= 0) // @use
            std::printf("%d ", numbers[i]);
    std::puts("");
    sycl::free(data, queue);
    std::free(numbers);
}
