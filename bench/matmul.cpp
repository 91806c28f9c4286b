// Multiplies two 256 by 256 matrices, checks the product, and prints the best time in seconds.
#include <sycl/sycl.hpp>

#include <chrono>
#include <cstdio>

int main() {
  constexpr size_t n = 256;
  sycl::queue q{sycl::property::queue::in_order()};
  std::vector<float> left(n * n), right(n * n), product(n * n);
  for (size_t i = 0; i < n * n; i++) left[i] = i % 7, right[i] = i % 5;
  float *a = sycl::malloc_device<float>(n * n, q), *b = sycl::malloc_device<float>(n * n, q);
  float *c = sycl::malloc_device<float>(n * n, q);
  q.copy(left.data(), a, n * n), q.copy(right.data(), b, n * n).wait();

  std::chrono::duration<double> best = std::chrono::hours(1);
  for (int run = 0; run < 4; run++) {
    auto start = std::chrono::steady_clock::now();
    q.parallel_for(sycl::nd_range<2>({n, n}, {16, 16}), [=](sycl::nd_item<2> item) {
       size_t row = item.get_global_id(0), column = item.get_global_id(1);
       float sum = 0;
       for (size_t k = 0; k < n; k++) sum += a[row * n + k] * b[k * n + column];
       c[row * n + column] = sum;
     }).wait();
    best = std::min<decltype(best)>(best, std::chrono::steady_clock::now() - start);
  }

  q.copy(c, product.data(), n * n).wait();
  for (float *memory : {a, b, c}) sycl::free(memory, q);
  for (size_t i = 0; i < n * n; i++) {
    float sum = 0;
    for (size_t k = 0; k < n; k++) sum += left[i / n * n + k] * right[k * n + i % n];
    if (sum != product[i]) return 1;
  }
  std::printf("%f\n", best.count());
}
