// Each kernel comes right and wrong. The run is clean, since no flag is set.
#include <sycl/sycl.hpp>
using namespace sycl;

template <bool> class Ranged;
template <bool> class Tiled;
template <bool> class Nested;
template <bool> class Aliased;
template <bool> class Counted;

struct Views {
  int *parts[2];
};

template <bool wrong> void launch(queue &q, const int *flags) {
  buffer<int> line(128);
  q.submit([&](handler &h) {
    accessor half(line, h, range(64), id(64), write_only, no_init);
    h.parallel_for<Ranged<wrong>>(64, [=](id<1> i) { half[i + (wrong && flags[i])] = 1; });
  });

  buffer<int, 2> plane({8, 16});
  q.submit([&](handler &h) {
    accessor out(plane, h, write_only, no_init);
    local_accessor<int, 2> tile({4, 4}, h);
    h.parallel_for<Tiled<wrong>>(nd_range<2>({8, 16}, {4, 4}), [=](nd_item<2> it) {
      size_t y = it.get_local_id(0), x = it.get_local_id(1);
      tile[y][x] = x;
      if (!wrong || !flags[0]) group_barrier(it.get_group());
      out[it.get_global_id()] = tile[x][y];
    });
  });

  int *data = malloc_shared<int>(128, q);
  Views views{{data, data + 64}};
  q.parallel_for<Nested<wrong>>(64, [=](id<1> i) {
    views.parts[1][i + (wrong && flags[i])] = 1;
  }).wait();

  int *upper = data + (wrong ? 63 : 64);
  q.parallel_for<Aliased<wrong>>(64, [=](id<1> i) {
    if (flags[i]) upper[i] = data[i];
  }).wait();

  q.parallel_for<Counted<wrong>>(64, [=](id<1> i) {
    constexpr auto scope = wrong ? memory_scope::work_item : memory_scope::device;
    if (flags[i]) atomic_ref<int, memory_order::relaxed, scope>(*data)++;
  }).wait();
  free(data, q);
}

int main() {
  queue q;
  int *flags = malloc_shared<int>(64, q);
  std::fill_n(flags, 64, 0);
  launch<false>(q, flags);
  launch<true>(q, flags);
  q.wait();
}
