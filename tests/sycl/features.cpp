// Right programs, one for each part of SYCL. `features NAME` runs one, and fails on a wrong result.
#include <sycl/sycl.hpp>

#include <cassert>
#include <cmath>
#include <cstdio>
#include <map>
#include <string>

namespace ext = sycl::ext::oneapi::experimental;
constexpr int n = 64;

template <class T> struct Shared {
  sycl::queue &q;
  T *data = sycl::malloc_shared<T>(n, q);
  ~Shared() { sycl::free(data, q); }
};

// Runs `compute(item)` in two groups, and compares each result with `expected(id)`.
template <class F, class G> bool gives(sycl::queue &q, F compute, G expected) {
  Shared<long> out{q};
  q.parallel_for(sycl::nd_range<1>(n, n / 2), [=, out = out.data](sycl::nd_item<1> item) {
     out[item.get_global_id(0)] = compute(item);
   }).wait();
  for (int i = 0; i < n; i++)
    if (out.data[i] != expected(i)) return false;
  return true;
}

bool selectors(sycl::queue &q) {
  return q.get_device().get_platform().get_info<sycl::info::platform::name>() == "clscope" &&
         sycl::device(sycl::gpu_selector_v).is_gpu() && sycl::device(sycl::cpu_selector_v).is_cpu();
}

bool usm(sycl::queue &q) {
  struct Link { int *target; };
  int *host = sycl::malloc_host<int>(n, q), *device = sycl::malloc_device<int>(n, q);
  Shared<Link> links{q};
  for (int i = 0; i < n; i++) host[i] = i, links.data[i].target = device + n - 1 - i;
  auto copied = q.copy(host, device, n);
  q.parallel_for(n, copied, [=, links = links.data](size_t i) { host[i] = *links[i].target; }).wait();
  bool right = host[0] == n - 1 && host[n - 1] == 0;
  sycl::free(host, q), sycl::free(device, q);
  return right;
}

bool hierarchical(sycl::queue &q) {
  sycl::buffer<int, 2> grid{sycl::range(4, 8)};
  q.submit([&](sycl::handler &h) {
    sycl::accessor out(grid, h, sycl::write_only, sycl::no_init);
    h.parallel_for_work_group(sycl::range(4), sycl::range(8), [=](sycl::group<1> group) {
      int row[8], base = 100 * group.get_group_id(0);
      sycl::private_memory<int> own(group);
      group.parallel_for_work_item([&](sycl::h_item<1> item) {
        row[item.get_local_id(0)] = own(item) = item.get_local_id(0);
      });
      group.parallel_for_work_item([&](sycl::h_item<1> item) {
        out[group.get_group_id(0)][own(item)] = base + row[7 - own(item)];
      });
    });
  });
  return sycl::host_accessor(grid)[3][1] == 306;
}

bool group_algorithms(sycl::queue &q) {
  return gives(q, [](sycl::nd_item<1> item) {
    auto group = item.get_group();
    int id = item.get_local_id(0);
    return sycl::reduce_over_group(group, id, sycl::plus<>()) +
           sycl::exclusive_scan_over_group(group, 2, sycl::plus<>()) +
           sycl::group_broadcast(group, id, 5) + sycl::any_of_group(group, id == 9) +
           long(sycl::reduce_over_group(group, float(id), sycl::maximum<>()));
  }, [](int i) { return 496 + 2 * (i % 32) + 5 + 1 + 31; });
}

bool sub_groups(sycl::queue &q) {
  Shared<int> out{q};
  q.parallel_for(sycl::nd_range<1>(n, n),
                 [out = out.data](sycl::nd_item<1> item) [[sycl::reqd_sub_group_size(8)]] {
     auto group = item.get_sub_group();
     int id = item.get_global_id(0), lane = group.get_local_linear_id();
     int next = sycl::shift_group_left(group, id, 1);
     sycl::group_barrier(group);
     out[id] = (lane < 7 ? next : 0) + sycl::permute_group_by_xor(group, id, 1) +
               sycl::select_from_group(group, id, 0) +
               sycl::inclusive_scan_over_group(group, 1, sycl::plus<>()) +
               sycl::ext::oneapi::group_ballot(group, lane < 3).count();
   }).wait();
  return out.data[10] == 11 + 11 + 8 + 3 + 3 && out.data[63] == 0 + 62 + 56 + 8 + 3;
}

template <class T>
using Atomic = sycl::atomic_ref<T, sycl::memory_order::relaxed, sycl::memory_scope::device>;

bool atomics(sycl::queue &q) {
  struct Totals { long sum; float weight; double most; int swaps; };
  Shared<Totals> totals{q};
  *totals.data = {};
  q.parallel_for(n, [t = totals.data](size_t i) {
     Atomic<long>(t->sum) += i;
     Atomic<float>(t->weight) += 0.5f;
     Atomic<double>(t->most).fetch_max(i);
     Atomic<int> swaps(t->swaps);
     for (int old = swaps.load(); !swaps.compare_exchange_weak(old, old + 1);) {}
   }).wait();
  auto t = *totals.data;
  return t.sum == 2016 && t.weight == 32 && t.most == 63 && t.swaps == n;
}

struct Line { int slope; float offset; };
constexpr sycl::specialization_id<Line> line(Line{1, 1});
constexpr sycl::specialization_id<int> left_alone(7);

bool specialization(sycl::queue &q) {
  Shared<int> out{q};
  q.submit([&](sycl::handler &h) {
     h.set_specialization_constant<line>({3, 20});
     h.single_task([out = out.data](sycl::kernel_handler constants) {
       Line l = constants.get_specialization_constant<line>();
       *out = l.slope * 100 + l.offset + constants.get_specialization_constant<left_alone>();
     });
   }).wait();
  return *out.data == 327;
}

ext::device_global<int[4]> terms;
ext::device_global<int> result;

bool device_globals(sycl::queue &q) {
  int values[4] = {1, 2, 3, 4}, factor = 10, sum = 0;
  q.copy(values, terms).wait(), q.copy(&factor, result).wait();
  q.single_task([] { result = result * terms[3] + terms[0]; }).wait();
  q.copy(result, &sum).wait();
  return sum == 41;
}

bool host_task_and_profiling(sycl::queue &) {
  sycl::queue q{sycl::property::queue::enable_profiling()};
  sycl::buffer<int> value{1};
  q.submit([&](sycl::handler &h) {
    h.host_task([a = sycl::accessor(value, h, sycl::write_only_host_task)] { a[0] = 6; });
  });
  auto done = q.submit([&](sycl::handler &h) {
    h.single_task([a = sycl::accessor(value, h)] { a[0] *= 7; });
  });
  using namespace sycl::info::event_profiling;
  return sycl::host_accessor(value)[0] == 42 &&
         done.get_profiling_info<command_end>() >= done.get_profiling_info<command_start>();
}

bool numbers(sycl::queue &q) {
  return gives(q, [](sycl::nd_item<1> item) {
    int i = item.get_global_id(0);
    assert(i < n);
    sycl::float3 v(i, 0, 0);
    sycl::half h = sycl::half(i) * sycl::half(0.5f);
    return long(sycl::length(v.swizzle<1, 0, 2>()) + 2 * float(h) + std::floor(std::sqrt(i))) +
           sycl::popcount(i) + sycl::sub_sat(unsigned(i), 60u);
  }, [](int i) { return 2 * i + int(std::sqrt(i)) + __builtin_popcount(i) + std::max(i - 60, 0); });
}

bool printing(sycl::queue &q) {
  q.single_task([] { ext::printf("%d %.1f %s\n", 1, 2.5, "three"); }).wait();
  q.submit([&](sycl::handler &h) {
     h.single_task([out = sycl::stream(64, 32, h)] { out << 4 << ' ' << 5.5f << sycl::endl; });
   }).wait();
  return true;
}

int main(int, char **argv) {
#define FEATURE(name) {#name, name}
  std::map<std::string, bool (*)(sycl::queue &)> features = {
      FEATURE(selectors),        FEATURE(usm),            FEATURE(hierarchical),
      FEATURE(group_algorithms), FEATURE(sub_groups),     FEATURE(atomics),
      FEATURE(specialization),   FEATURE(device_globals), FEATURE(host_task_and_profiling),
      FEATURE(numbers),          FEATURE(printing)};
  sycl::queue q;
  return features.at(argv[1])(q) ? 0 : 9;
}
