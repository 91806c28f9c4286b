// It has a race, a ragged edge and a diagonal of NaNs.
#define TILE 8

float ripple(float x, float y) {
    float slope = (x - y) / 5;
    return cos(hypot(x, y) / 2) + sin(slope) / slope;
}

kernel void smooth(global float *out, int width) {
    local float tile[TILE][TILE];
    int x = get_global_id(0), y = get_global_id(1);
    int column = get_local_id(0), row = get_local_id(1);

    float height = ripple(x - 30, y - 12);
    tile[row][column] = height;
    float left = tile[row][max(column - 1, 0)];

    if (x < width - 1)
        out[y * width + x] = (left + height) / 2;
}
