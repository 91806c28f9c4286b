#define TILE 32

kernel void naive(global const float *in, global float *out, int n) {
  int x = get_global_id(0), y = get_global_id(1);
  out[x * n + y] = in[y * n + x];
}

kernel void tiled(global const float *in, global float *out, int n) {
  local float tile[TILE][TILE];
  int x = get_local_id(0), y = get_local_id(1);
  int left = get_group_id(0) * TILE, top = get_group_id(1) * TILE;
  for (int row = y; row < TILE; row += get_local_size(1))
    tile[row][x] = in[(top + row) * n + left + x];
  barrier(CLK_LOCAL_MEM_FENCE);
  for (int row = y; row < TILE; row += get_local_size(1))
    out[(left + row) * n + top + x] = tile[x][row];
}

kernel void padded(global const float *in, global float *out, int n) {
  local float tile[TILE][TILE + 1];
  int x = get_local_id(0), y = get_local_id(1);
  int left = get_group_id(0) * TILE, top = get_group_id(1) * TILE;
  for (int row = y; row < TILE; row += get_local_size(1))
    tile[row][x] = in[(top + row) * n + left + x];
  barrier(CLK_LOCAL_MEM_FENCE);
  for (int row = y; row < TILE; row += get_local_size(1))
    out[(left + row) * n + top + x] = tile[x][row];
}
