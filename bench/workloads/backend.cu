// Bound by the back end: a stencil, fully unrolled for several radii.
#include "shared.cuh"

template <int Radius, class T>
__global__ void blur(const T* in, float* out, const float* weights, int width) {
  __shared__ float tile[16 + 2 * Radius][64 + 2 * Radius];
  for (int y = threadIdx.y; y < 16 + 2 * Radius; y += 16)
    for (int x = threadIdx.x; x < 64 + 2 * Radius; x += 16) tile[y][x] = in[(blockIdx.y * 16 + y) * width + blockIdx.x * 64 + x];
  __syncthreads();
  float gain = /*KERNEL-EDIT*/ 1.0f;
  // KERNEL-LINES
#pragma unroll
  for (int column = 0; column < 4; column++) {
    float sum = 0;
#pragma unroll
    for (int y = 0; y <= 2 * Radius; y++)
#pragma unroll
      for (int x = 0; x <= 2 * Radius; x++) sum += weights[y * (2 * Radius + 1) + x] * tile[threadIdx.y + y][threadIdx.x * 4 + column + x];
    out[(blockIdx.y * 16 + threadIdx.y) * width + blockIdx.x * 64 + threadIdx.x * 4 + column] = erff(gain * sum);
  }
}

template <class T, int... Radius>
void blur_all(const T* in, float* out, const float* weights, int width) {
  (blur<Radius><<<dim3(width / 64, width / 16), dim3(16, 16)>>>(in, out, weights, width), ...);
  REQUIRE_LAUNCHED();
}

void blur_pyramid(const float* image, const __half* preview, float* out, const float* weights, int width) {
  blur_all<float, 2, 4, 5, 6, 7>(image, out, weights, width * /*HOST-EDIT*/ 1);
  blur_all<__half, 2, 4, 5, 6, 7>(preview, out, weights, width);
}
