#include <cstdio>
#include <sycl/sycl.hpp>

int weigh(int value, int by) {
  return value * by;
}

int main() {
  sycl::queue queue;
  sycl::buffer<int, 2> grid{sycl::range(4, 6)};
  int factor = 7;
  queue.submit([&](sycl::handler &h) {
    sycl::accessor out(grid, h, sycl::read_write, sycl::no_init);
    sycl::local_accessor<int> tile(6, h);
    h.parallel_for<class Fill>(sycl::nd_range<2>({4, 6}, {2, 3}), [=](sycl::nd_item<2> item) {
      sycl::id<2> where = item.get_global_id();
      sycl::float4 colour(1.0f, 2.0f, 3.0f, 4.0f);
      size_t own = item.get_local_linear_id();
      tile[own] = weigh(where[0] * 10 + where[1], factor);
      sycl::group_barrier(item.get_group());
      out[where] = tile[5 - own] + int(colour.x());
    });
  });
  sycl::host_accessor result(grid);
  std::printf("result %d\n", result[3][4]);
}
