"""An operation on constants, which clang folds, is judged as the same one on variables is.

Each statement is run by a work-group of its own. `K(n)` is the constant n in one build, and has
that value only at run time in the other.
"""

import re

import pytest

DIVISION, BOUNDS, NUMERIC = "division-by-zero", "out-of-bounds", "numeric"

HEAD = """\
#pragma clang diagnostic ignored "-Weverything"
#include "system.h"
#define SHARE(total) ((total) / K(0))
typedef int row[8];
typedef struct { int first[2]; int grid[2][3]; int middle[2]; int last[2]; } record;
constant int table[2][16] = {{1}, {2}};
global int everywhere[2][4];
inline __attribute__((always_inline)) int inlined(int x, int zero) { return x / K(0); }
__attribute__((no_sanitize("undefined"))) int exempt(int zero) { return table[0][K(16)]; }
int pick(int a, int b) { return b; }
kernel void k(global int *all, int zero) {
int which = get_global_id(0); global int *out = all + which;
local row t[2]; local int cube[2][3][4]; local record r[2][2]; local float4 wide[2][2];
for (int i = 0; i < 16; i++) ((local int *)t)[i] = i;
for (int i = 0; i < 24; i++) ((local int *)cube)[i] = i;
for (int i = 0; i < 48; i++) ((local int *)r)[i] = i;
const int none = K(0); int own[2][2] = {{0, 1}, {2, 3}}; int4 v = 0;
switch (which) {
"""

SYSTEM_HEADER = "#pragma clang system_header\nint hidden(int zero) { return 1 / K(0); }\n"

STATEMENTS = [
    (DIVISION, "*out = 64 / K(0);"),
    (DIVISION, "*out = 64u % K(0) + 1;"),
    (DIVISION, "*out = 64L / none;"),
    (DIVISION, "*out = which / K(0);"),
    (DIVISION, "*out = zero ? 1 : SHARE(64);"),
    (DIVISION, "*out = !zero ? 64 / K(0) : 1;"),
    (None, "*out = zero ? 64 / K(0) : 1;"),
    (DIVISION, "*out = !zero && 1 / K(0);"),
    (None, "*out = (zero && 1 / K(0)) + (!zero || 1 % K(0));"),
    (DIVISION, "if (1 / K(0) || 1) *out = 1;"),
    (DIVISION, "(void)(1 / K(0));"),
    (DIVISION, "int pair[2] = {1, 1 / K(0)}; *out = pair[0];"),
    (DIVISION, "*out = 0 * (float)(1 / K(0));"),
    (DIVISION, "*out = inlined(which, zero);"),
    (DIVISION, "*out = hidden(zero);"),
    (DIVISION, "v = (int4)(which, 1 / K(0), 2, 3); *out = v.y;"),
    (None, "*out = sizeof(1 / K(0));"),
    (BOUNDS, "*out = t[0][K(9)];"),
    (BOUNDS, "t[0][K(8)] = 1;"),
    (BOUNDS, "t[0][K(8)]++;"),
    (BOUNDS, "*out = t[1][K(-1)];"),
    (BOUNDS, "*out = t[1][K(9)];"),
    (BOUNDS, "*out = t[K(2)][0];"),
    (BOUNDS, "*out = t[1][1] + t[0][K(9)];"),
    (BOUNDS, "atomic_inc(&t[0][K(9)]);"),
    (None, "*out = zero ? t[0][K(9)] : t[1][1];"),
    (None, "local int *p = &t[0][K(9)]; *out = t[1][1] + *p;"),
    (None, "*out = pick(&t[0][K(9)] != 0, t[1][1]);"),
    (None, "*out = ((local int *)t)[K(9)] + (&t[0][0])[K(10)] + *(t[0] + K(11));"),
    (None, "*out = *(t[1] - K(1)) + (&t[1][0])[K(-2)];"),
    (BOUNDS, "*out = cube[0][2][K(5)];"),
    (BOUNDS, "*out = cube[0][K(3)][0];"),
    (BOUNDS, "*out = cube[0][K(4)][own[0][1]];"),
    (BOUNDS, "*out = cube[zero][0][K(4)];"),
    (BOUNDS, "wide[0][K(2)].x = 1;"),
    (BOUNDS, "*out = table[0][K(17)];"),
    (BOUNDS, "*out = exempt(zero);"),
    (BOUNDS, "everywhere[0][K(4)] = 1;"),
    (BOUNDS, "*out = own[0][K(2)];"),
    (BOUNDS, "*out = r[0][1].first[K(2)];"),
    (BOUNDS, "*out = r[0][1].grid[0][K(4)];"),
    (BOUNDS, "*out = r[0][1].middle[K(-1)];"),
    (BOUNDS, "*out = *(&r[0][1].middle[0] + K(2));"),
    (BOUNDS, "*out = r[0][K(2)].middle[1];"),
    (BOUNDS, "r[1][0] = r[0][K(2)];"),
    (BOUNDS, "r[0][K(2)] = r[0][0];"),
    (None, "*out = r[0][0].last[K(3)] + ((local int *)&r[0][1])[K(5)];"),
    (BOUNDS, "*out = v[K(4)];"),
    (BOUNDS, "v[K(5)] = 1;"),
    (BOUNDS, "*out = (v + 1)[K(4)];"),
    (None, "*out = (v + (int4)(1, 2, 3, 4))[K(2)];"),
    (NUMERIC, "*out = INT_MAX + K(1);"),
    (NUMERIC, "*out = K(65536) * 65536;"),
    (NUMERIC, "int least = INT_MIN / K(-1);"),
    (NUMERIC, "int large = 1e20f * K(1);"),
    (None, "*out = zero ? INT_MAX + K(1) : (int)(1e9f * K(1));"),
]

# Of these clang leaves too little for the finding to be word for word the same.
VECTOR_STATEMENTS = [
    (DIVISION, "v = (int4)(64) / K(0); *out = v.x;"),
    (DIVISION, "*out = ((int4)(64) % K(0)).y;"),
    (DIVISION, "v = zero ? v : (int4)(1) / K(0);"),
    (None, "v = zero ? (int4)(1) / K(0) : v; *out = v.x;"),
    (BOUNDS, "const int4 lanes = 1; *out = lanes[K(7)];"),
]

ALL = STATEMENTS + VECTOR_STATEMENTS
CASES = [f"case {number}: {{ {code} }} break;\n" for number, (_, code) in enumerate(ALL)]
SOURCE = HEAD + "".join(CASES) + "}}\n"


@pytest.mark.parametrize("standard", ["CL2.0", "CLC++2021"])
def test_constants_are_judged_as_variables_are(check, launch_file, write, standard):
    write("system.h", SYSTEM_HEADER)
    arguments = f"<size={4 * len(ALL)} fill=0 dump>", "<size=4> 0"
    target = launch_file(SOURCE, *arguments, size=len(ALL), group=1)

    def outcomes(definition):
        options = f"--build-options=-w -cl-std={standard} -DK(n)={definition}"
        result = check("--numeric", options, target)
        found = {code: [] for _, code in ALL}
        for finding in result.findings:
            found[ALL[finding["sites"][0]["work_item"][0]][1]].append(finding)
        kinds = {code: [finding["kind"] for finding in found[code]] for code in found}
        assert kinds == {code: [kind] if kind else [] for kind, code in ALL}, result.stderr
        for _, code in VECTOR_STATEMENTS:
            found[code] = [finding["sites"][0]["line"] for finding in found[code]]
        values = re.findall(r"\] = (-?\d+)", result.stdout)
        return {code: found[code] or value for code, value in zip(found, values, strict=True)}

    assert outcomes("n") == outcomes("(n+zero)")
