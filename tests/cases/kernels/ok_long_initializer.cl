// expect: clean
// A large initializer that is constant only in part.
struct Table { int values[40]; int *extra; };
kernel void ok_long_initializer(global int *out) {
  int five = 5;
  struct Table table = {{1, 2, 3, 4, 5, 6, 7, 8, 9, 10}, &five};
  *out = table.values[9] + table.values[39] + *table.extra;
}
