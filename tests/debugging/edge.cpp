#include <cstdio>
#include <sycl/sycl.hpp>

int main() {
  sycl::queue queue{sycl::property::queue::in_order()};
  sycl::buffer<float, 2> pixels{sycl::range(8, 16)};
  int *sums = sycl::malloc_device<int>(2, queue);
  int width = 16;
  queue.submit([&](sycl::handler &h) {
    sycl::accessor image(pixels, h, sycl::write_only, sycl::no_init);
    h.parallel_for<class shade>(sycl::nd_range<2>({8, 16}, {4, 4}), [=](sycl::nd_item<2> item) {
      int x = item.get_global_id(1), y = item.get_global_id(0);
      if (x < width - 1)
        image[y][x] = x + 100 * y;
    });
  });
  queue.submit([&](sycl::handler &h) {
    sycl::local_accessor<int> part(8, h);
    h.parallel_for<class total>(sycl::nd_range<1>(16, 8), [=](sycl::nd_item<1> item) {
      int id = item.get_local_id(0);
      part[id] = 1 + id;
      sycl::group_barrier(item.get_group());
      for (int gap = 4; gap > 0; gap /= 2) {
        if (id < gap)
          part[id] += part[id + gap];
        if (gap == 4)
          sycl::group_barrier(item.get_group());
      }
      if (id == 0)
        sums[item.get_group(0)] = part[0];
    });
  });
  queue.wait();
  sycl::free(sums, queue);
  std::puts("all done");
}
