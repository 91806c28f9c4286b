// Multiplies two 256 by 256 matrices in SYCL's two styles, checks the products, and prints the best
// time of each in seconds.
#include <sycl/sycl.hpp>

#include <chrono>
#include <cstdio>

constexpr size_t n = 256;

template <class F> double best_time(F launch) {
  std::chrono::duration<double> best = std::chrono::hours(1);
  for (int run = 0; run < 4; run++) {
    auto start = std::chrono::steady_clock::now();
    launch().wait();
    best = std::min<decltype(best)>(best, std::chrono::steady_clock::now() - start);
  }
  return best.count();
}

double with_accessors(sycl::queue &q, const float *left, const float *right, float *product) {
  sycl::range size(n, n);
  sycl::buffer lefts(left, size), rights(right, size), products(product, size);
  return best_time([&] {
    return q.submit([&](sycl::handler &h) {
      sycl::accessor a(lefts, h, sycl::read_only), b(rights, h, sycl::read_only);
      sycl::accessor c(products, h, sycl::write_only, sycl::no_init);
      h.parallel_for(size, [=](sycl::id<2> at) {
        float sum = 0;
        for (size_t k = 0; k < n; k++) sum += a[at[0]][k] * b[k][at[1]];
        c[at] = sum;
      });
    });
  });
}

double with_usm(sycl::queue &q, const float *left, const float *right, float *product) {
  float *a = sycl::malloc_device<float>(n * n, q), *b = sycl::malloc_device<float>(n * n, q);
  float *c = sycl::malloc_device<float>(n * n, q);
  q.copy(left, a, n * n).wait(), q.copy(right, b, n * n).wait();
  double seconds = best_time([&] {
    return q.parallel_for(sycl::nd_range<2>({n, n}, {16, 16}), [=](sycl::nd_item<2> item) {
      size_t row = item.get_global_id(0), column = item.get_global_id(1);
      float sum = 0;
      for (size_t k = 0; k < n; k++) sum += a[row * n + k] * b[k * n + column];
      c[row * n + column] = sum;
    });
  });
  q.copy(c, product, n * n).wait();
  for (float *memory : {a, b, c}) sycl::free(memory, q);
  return seconds;
}

int main() {
  sycl::queue q;
  std::vector<float> left(n * n), right(n * n), expected(n * n);
  for (size_t i = 0; i < n * n; i++) left[i] = i % 7, right[i] = i % 5;
  for (size_t i = 0; i < n * n; i++)
    for (size_t k = 0; k < n; k++) expected[i] += left[i / n * n + k] * right[k * n + i % n];
  for (auto multiply : {with_accessors, with_usm}) {
    std::vector<float> product(n * n);
    std::printf("%f\n", multiply(q, left.data(), right.data(), product.data()));
    if (product != expected) return 1;
  }
}
