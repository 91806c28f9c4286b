"""What kernels compute: the math library, printf and C++ for OpenCL."""

import json
import sys
from pathlib import Path

import pytest


@pytest.mark.parametrize("real", ["half", "float", "double"])
def test_math_is_within_its_bounds(check, real):
    result = check("--", sys.executable, Path(__file__).with_name("math_accuracy.py"), real)
    result.assert_clean()
    assert json.loads(result.stdout) == {}


def test_printf_takes_scalars_vectors_and_strings(check, launch_file):
    source = """
        kernel void k() {
            printf("%d %5.2f %s %c %#lx|", (char)-3, 1.5f, "text", 'x', 1L << 40);
            printf("%v3hhd %.1v2hlf %v2lg\\n", (char3)(1, -2, 3), (float2)(1, 2), (double2)0.25);
        }
    """
    result = check(launch_file(source, size=1))
    result.assert_clean()
    assert result.stdout == "-3  1.50 text x 0x10000000000|1,-2,3 1.0,2.0 0.25,0.25\n"


def test_builtins_pass_over_undefined_lanes(check, launch_file):
    source = """
        kernel void k(global float *out) {
            float4 v, unset;
            v.xz = (float2)(4, -9);
            out[0] = sqrt(v).x + fabs(v).z + exp(v * 0).x + convert_int4_sat(v).x;
            out[1] = shuffle(v, (uint2)(2, 0)).x + select(unset, v, (int4)(-1, 0, 0, 0)).x;
            out[2] = bitselect(unset.x, v.x, as_float(-1));
        }
    """
    result = check(launch_file(source, "<size=12 float fill=0 dump>", size=1))
    result.assert_clean()
    assert [line.split()[-1] for line in result.stdout.splitlines() if "=" in line] == [
        "16",
        "-5",
        "4",
    ]


@pytest.mark.parametrize("standard", ["CLC++", "CLC++2021"])
def test_cpp_for_opencl(check, launch_file, standard):
    source = """
        namespace shapes {
        template <class T, int N> struct Array {
            T items[N];
            T &operator[](int i) { return items[i]; }
            T *begin() { return items; }
            T *end() { return items + N; }
        };
        struct Base { int base; Base(int n) : base(n) {} };
        struct Guard : Base {
            int &log;
            Guard(int &log, int n) : Base(n), log(log) {}
            ~Guard() { log = log * 10 + base; }
        };
        }
        shapes::Base start(7);
        template <class... T> constexpr auto sum(T... terms) { return (terms + ...); }

        kernel void k() {
            int log = start.base;
            { shapes::Guard first(log, 1), second(log, 2); }
            shapes::Array<float2, 3> array{};
            auto set = [&](float x) { array[x] = (float2)(x, sum(x, 1, 2)); };
            for (int i = 0; i < 3; i++) set(i);
            float total = 0;
            for (auto &item : array) total += dot(item, item);
            auto [base] = shapes::Base(5);
            printf("%d %g %d\\n", log, total, base);
        }
    """
    result = check(f"--build-options=-cl-std={standard}", launch_file(source, size=1))
    result.assert_clean()
    assert result.stdout == "721 55 5\n"


@pytest.mark.parametrize("real", ["float", "double"])
def test_floats_compare_and_exchange(check, launch_file, real):
    source = f"""
        kernel void k(global atomic_{real} *product) {{
            {real} seen = 0;
            while (!atomic_compare_exchange_weak(product, &seen, seen * 1.5f)) {{}}
        }}
    """
    launch = launch_file(source, f"<size=8 {real} fill=16 dump>", size=4, group=2)
    result = check("--build-options=-cl-std=CL3.0", launch)
    result.assert_clean()
    assert "product[0] = 81\n" in result.stdout


def test_a_ballot_has_the_bits_of_a_full_sub_group_in_a_short_one(check, launch_file):
    source = """
        kernel void k() {
            uint4 all = -1;
            if (get_local_id(0) == 32)
                printf("%u %u", sub_group_ballot_find_msb(all), sub_group_ballot_bit_count(all));
        }
    """
    result = check("--build-options=-cl-std=CL3.0", launch_file(source, size=40))
    result.assert_clean()
    assert result.stdout == "31 32"


def test_long_long_has_64_bits_wherever_it_is_written(check, launch_file, write):
    write("hash.h", "#define WIDE(n) n##ULL\ntypedef unsigned long long u64;\n")
    source = """
        #include "hash.h"
        kernel void k(global ulong *a) {
            u64 x = a[0];
            a[0] = x * PRIME >> 60;
            a[1] = (x + WIDE(3)) % 18446744073709551557 + sizeof(u64);
            a[x & 8] += 1LL;
        }
    """
    options = "--build-options=-I. -DPRIME=0x100000001b3ULL"
    x = 0x123456789ABCDEF8
    result = check(options, launch_file(source, f"<size=16 fill={x} dump>", size=1))
    assert [int(line.split()[-1]) for line in result.stdout.splitlines() if "=" in line] == [
        x * 0x100000001B3 % 2**64 >> 60,
        x + 3 + 8,
    ]
    assert (result.kinds, result.places) == (["out-of-bounds"], {("k.cl", 6)})


def test_the_old_atomics_take_64_bit_integers(check, launch_file):
    source = """
        kernel void k(global ulong *a) {
            atomic_add(a, 1UL << 32);
            atomic_cmpxchg(a + 1, 0UL, 1UL << 40);
        }
    """
    result = check(launch_file(source, "<size=16 fill=0 dump>"))
    result.assert_clean()
    assert result.stdout.split()[-4::3] == [str(4 << 32), str(1 << 40)]
