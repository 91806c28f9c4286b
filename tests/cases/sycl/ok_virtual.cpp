// expect: clean
// One kernel constructs objects, and another calls their virtual functions.
#include <sycl/sycl.hpp>
#include <cstdio>
#include <new>
namespace ext = sycl::ext::oneapi::experimental;
#define CALLABLE SYCL_EXT_ONEAPI_FUNCTION_PROPERTY(ext::indirectly_callable)

struct Node { CALLABLE virtual int value(int x) const { return x; } };
struct Scaled : Node {
  const Node *inner;
  explicit Scaled(const Node *inner) : inner(inner) {}
  CALLABLE int value(int x) const override { return 3 * inner->value(x); }
};
struct Evaluate {
  const Node **nodes;
  int *out;
  void operator()(sycl::id<1> i) const { out[i] = nodes[i]->value(5); }
  auto get(ext::properties_tag) const { return ext::properties{ext::assume_indirect_calls}; }
};

int main() {
  sycl::queue queue;
  auto *leaf = sycl::malloc_device<Node>(1, queue);
  auto *scaled = sycl::malloc_device<Scaled>(2, queue);
  auto **nodes = sycl::malloc_device<const Node *>(3, queue);
  int *out = sycl::malloc_shared<int>(3, queue);
  queue.single_task([=] {
    nodes[0] = new (leaf) Node;
    for (int i = 0; i < 2; i++) nodes[i + 1] = new (scaled + i) Scaled(nodes[i]);
  }).wait();
  queue.parallel_for(sycl::range(3), Evaluate{nodes, out}).wait();
  std::printf("%d %d %d\n", out[0], out[1], out[2]);
}
