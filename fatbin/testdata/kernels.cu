// One kernel for each resource that a cubin records.
__constant__ float table[64];
__device__ int counter[10];

extern "C" __global__ void plain(float *p) {
  __shared__ float first;
  first = p[0];
  __syncthreads();
  p[threadIdx.x] *= table[threadIdx.x] + first;
  counter[1]++;
}

template <int N> __global__ void __launch_bounds__(128) tiled(float *p) {
  __shared__ float tile[N];
  tile[threadIdx.x] = p[threadIdx.x];
  asm volatile("bar.sync 3;" ::: "memory");
  p[0] = tile[(int)p[1]];
}
template __global__ void tiled<8192>(float *);

__device__ __noinline__ float pick(float *p, int i) {
  float a[20];
  for (int j = 0; j < 20; j++) a[j] = p[j] * j;
  return a[i];
}
__global__ void calls(float *p, int i) { p[0] = pick(p, i) + sin((double)p[3]); }

__device__ __noinline__ int tree(int n) { return n < 2 ? n : tree(n - 1) * tree(n - 2) + 1; }
__global__ void recurses(int *p) { p[0] = tree(p[1]); }

__global__ void __launch_bounds__(1024, 2) spills(float *p, int n) {
  float a[48];
#pragma unroll
  for (int j = 0; j < 48; j++) a[j] = p[j * n];
  for (int i = 0; i < n; i++) {
#pragma unroll
    for (int j = 0; j < 48; j++) a[j] = a[j] * a[(j + 7) % 48] + p[i];
  }
#pragma unroll
  for (int j = 0; j < 48; j++) p[j * n] = a[j];
}
