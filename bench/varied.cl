// Two dozen ordinary kernels of other kinds than those of kernels.cl.
#pragma OPENCL EXTENSION cl_khr_fp64 : enable

// The vector code was tuned on the first twelve.

kernel void mandelbrot(global int *out, int n) {
    int x = get_global_id(0), y = get_global_id(1), steps = 0;
    float cr = x * 3.0f / n - 2, ci = y * 3.0f / n - 1.5f, r = 0, i = 0;
    for (; steps < 200 && r * r + i * i < 4; steps++) {
        float next = r * r - i * i + cr;
        i = 2 * r * i + ci;
        r = next;
    }
    out[y * n + x] = steps;
}

kernel void grey(global const uchar4 *in, global uchar *out) {
    uchar4 pixel = in[get_global_id(0)];
    out[get_global_id(0)] = (77 * pixel.x + 150 * pixel.y + 29 * pixel.z) >> 8;
}

static float normal_share(float d) {
    float k = 1 / (1 + 0.33267f * fabs(d));
    float tail = 0.39894228f * exp(-0.5f * d * d) * k * (0.4361836f + k * (-0.1201676f + k * 0.937298f));
    return d > 0 ? 1 - tail : tail;
}

kernel void black_scholes(global const float *price, global const float *years, global float *call) {
    int i = get_global_id(0);
    float spread = 0.3f * sqrt(years[i]);
    float d = (log(price[i] / 20) + 0.065f * years[i]) / spread;
    call[i] = price[i] * normal_share(d) - 20 * exp(-0.02f * years[i]) * normal_share(d - spread);
}

kernel void jacobi(global const double *in, global double *out, int n) {
    int x = get_global_id(0), y = get_global_id(1), i = y * n + x;
    if (x == 0 || y == 0 || x == n - 1 || y == n - 1)
        out[i] = in[i];
    else
        out[i] = 0.25 * (in[i - 1] + in[i + 1] + in[i - n] + in[i + n]);
}

kernel void tone_map(global const ushort *in, global const float *curve, global float *out, int n) {
    int i = get_global_id(0);
    if (i < n)
        out[i] = curve[in[i] >> 4];
}

kernel void binary_search(global const int *sorted, global const int *keys, global int *at, int n) {
    int key = keys[get_global_id(0)], low = 0, high = n;
    while (low < high) {
        int middle = (low + high) / 2;
        if (sorted[middle] < key)
            low = middle + 1;
        else
            high = middle;
    }
    at[get_global_id(0)] = low;
}

kernel void nearest_centre(global const float *points, global const float *centres,
                           global int *nearest, int dimensions, int count) {
    int i = get_global_id(0), best = 0;
    float point[32], least = INFINITY;
    for (int d = 0; d < dimensions; d++)
        point[d] = points[i * dimensions + d];
    for (int c = 0; c < count; c++) {
        float sum = 0;
        for (int d = 0; d < dimensions; d++) {
            float gap = point[d] - centres[c * dimensions + d];
            sum += gap * gap;
        }
        if (sum < least)
            least = sum, best = c;
    }
    nearest[i] = best;
}

kernel void newton(global const double *in, global double *root) {
    double a = in[get_global_id(0)], x = a;
    while (fabs(x * x * x - a) > 1e-9 * a)
        x -= (x * x * x - a) / (3 * x * x);
    root[get_global_id(0)] = x;
}

kernel void scan(global const int *in, global int *out) {
    local int sums[256];
    int id = get_local_id(0);
    sums[id] = in[get_global_id(0)];
    for (int reach = 1; reach < 256; reach *= 2) {
        barrier(CLK_LOCAL_MEM_FENCE);
        int earlier = id >= reach ? sums[id - reach] : 0;
        barrier(CLK_LOCAL_MEM_FENCE);
        sums[id] += earlier;
    }
    out[get_global_id(0)] = sums[id];
}

kernel void transpose(global const float *in, global float *out, int n) {
    local float tile[16][17];
    int x = get_local_id(0), y = get_local_id(1);
    int left = get_group_id(0) * 16, top = get_group_id(1) * 16;
    tile[y][x] = in[(top + y) * n + left + x];
    barrier(CLK_LOCAL_MEM_FENCE);
    out[(left + y) * n + top + x] = tile[x][y];
}

kernel void to_upper(global uchar *text) {
    size_t i = get_global_id(0);
    if (text[i] >= 'a' && text[i] <= 'z')
        text[i] -= 32;
}

kernel void bounce(global float4 *position, global float4 *velocity, float dt) {
    int i = get_global_id(0);
    float4 p = position[i] + velocity[i] * dt;
    if (p.y < 0) {
        p.y = -p.y;
        velocity[i].y *= -0.9f;
    }
    position[i] = p;
}

// These twelve were only measured.

kernel void gcd(global const uint *a, global const uint *b, global uint *out) {
    uint x = a[get_global_id(0)], y = b[get_global_id(0)];
    while (y) {
        uint rest = x % y;
        x = y, y = rest;
    }
    out[get_global_id(0)] = x;
}

kernel void sobel(global const uchar *in, global uchar *out, int n) {
    int x = get_global_id(0), y = get_global_id(1);
    uchar edge = 0;
    if (x > 0 && y > 0 && x < n - 1 && y < n - 1) {
        global const uchar *p = in + y * n + x;
        int across = p[1 - n] + 2 * p[1] + p[1 + n] - p[-1 - n] - 2 * p[-1] - p[n - 1];
        int down = p[n - 1] + 2 * p[n] + p[n + 1] - p[-n - 1] - 2 * p[-n] - p[1 - n];
        edge = min(abs(across) + abs(down), 255u);
    }
    out[y * n + x] = edge;
}

kernel void life(global const char *in, global char *out, int n) {
    int x = get_global_id(0), y = get_global_id(1), around = 0;
    for (int dy = -1; dy <= 1; dy++)
        for (int dx = -1; dx <= 1; dx++)
            if (dx || dy)
                around += in[(y + dy + n) % n * n + (x + dx + n) % n];
    out[y * n + x] = around == 3 || (around == 2 && in[y * n + x]);
}

kernel void least_factor(global int *out) {
    int number = 2 * get_global_id(0) + 3, factor = 3;
    while (factor * factor <= number && number % factor)
        factor += 2;
    out[get_global_id(0)] = factor * factor <= number ? factor : number;
}

kernel void crc(global const uchar *in, constant uint *table, global uint *out, int length) {
    uint sum = ~0u;
    for (int i = 0; i < length; i++)
        sum = table[(sum ^ in[get_global_id(0) * length + i]) & 255] ^ sum >> 8;
    out[get_global_id(0)] = ~sum;
}

kernel void blur_rows(global const float *in, constant float *weights, global float *out, int n,
                      int radius) {
    int x = get_global_id(0), y = get_global_id(1);
    float sum = 0;
    for (int k = -radius; k <= radius; k++)
        if (x + k >= 0 && x + k < n)
            sum += weights[k + radius] * in[y * n + x + k];
    out[y * n + x] = sum;
}

kernel void softmax(global const float *in, global float *out, int classes) {
    int i = get_global_id(0), n = get_global_size(0);
    float most = -INFINITY, sum = 0;
    for (int c = 0; c < classes; c++)
        most = fmax(most, in[c * n + i]);
    for (int c = 0; c < classes; c++)
        sum += exp(in[c * n + i] - most);
    for (int c = 0; c < classes; c++)
        out[c * n + i] = exp(in[c * n + i] - most) / sum;
}

kernel void enlarge(global const float *in, global float *out, int from, int n) {
    int x = get_global_id(0), y = get_global_id(1);
    float u = x * (from - 1.0f) / n, v = y * (from - 1.0f) / n;
    int left = u, top = v, at = top * from + left;
    float upper = mix(in[at], in[at + 1], u - left);
    float lower = mix(in[at + from], in[at + from + 1], u - left);
    out[y * n + x] = mix(upper, lower, v - top);
}

kernel void lennard_jones(global const double *place, global const int *neighbours,
                          global double *energy, int count) {
    int i = get_global_id(0), n = get_global_size(0);
    double x = place[3 * i], y = place[3 * i + 1], z = place[3 * i + 2], sum = 0;
    for (int k = 0; k < count; k++) {
        int j = neighbours[k * n + i];
        double dx = place[3 * j] - x, dy = place[3 * j + 1] - y, dz = place[3 * j + 2] - z;
        double square = dx * dx + dy * dy + dz * dz + 0.5;
        if (square < 1) {
            double sixth = 1 / (square * square * square);
            sum += sixth * (sixth - 1);
        }
    }
    energy[i] = sum;
}

static uint xorshift(uint *state) {
    *state ^= *state << 13;
    *state ^= *state >> 17;
    return *state ^= *state << 5;
}

kernel void darts(global int *hits, int throws) {
    uint state = get_global_id(0) * 2654435761u + 1;
    int inside = 0;
    for (int i = 0; i < throws; i++) {
        uint x = xorshift(&state) >> 17, y = xorshift(&state) >> 17;
        if (x * x + y * y < 1 << 30)
            inside++;
    }
    hits[get_global_id(0)] = inside;
}

kernel void edit_distance(global const uchar *words, constant uchar *wanted, global int *out,
                          int length) {
    global const uchar *word = words + get_global_id(0) * length;
    int row[33];
    for (int j = 0; j <= length; j++)
        row[j] = j;
    for (int i = 1; i <= length; i++) {
        int diagonal = row[0];
        row[0] = i;
        for (int j = 1; j <= length; j++) {
            int best = min(min(row[j], row[j - 1]) + 1, diagonal + (word[i - 1] != wanted[j - 1]));
            diagonal = row[j];
            row[j] = best;
        }
    }
    out[get_global_id(0)] = row[length];
}

kernel void ray_depth(global const float4 *spheres, global float *depth, int n, int count) {
    int x = get_global_id(0), y = get_global_id(1);
    float3 ray = normalize((float3)((float)x / n - 0.5f, (float)y / n - 0.5f, 1));
    float nearest = 100;
    for (int s = 0; s < count; s++) {
        float4 sphere = spheres[s];
        float along = dot(sphere.xyz, ray);
        float inside = sphere.w * sphere.w - dot(sphere.xyz, sphere.xyz) + along * along;
        if (inside > 0)
            nearest = fmin(nearest, along - sqrt(inside));
    }
    depth[y * n + x] = nearest;
}
