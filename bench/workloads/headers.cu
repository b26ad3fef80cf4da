// Header-bound: two small kernels after a megabyte of includes.
#include "shared.cuh"

template <class In, class Out>
__global__ void quantize_rows(const In* in, Out* out, float* scales, int width) {
  const In* row = in + blockIdx.x * width;
  float largest = 0;
  for (int i = threadIdx.x; i < width; i += 32) largest = fmaxf(largest, fabsf(float(row[i])));
  float scale = warp_max(largest) / /*KERNEL-EDIT*/ 1.0f;
  // KERNEL-LINES
  for (int i = threadIdx.x; i < width; i += 32) out[blockIdx.x * width + i] = Out(float(row[i]) / scale);
  if (threadIdx.x == 0) scales[blockIdx.x] = scale;
}

template <class In>
void quantize_as(const void* in, void* out, float* scales, int rows, int width) {
  quantize_rows<<<rows, 32>>>(static_cast<const In*>(in), static_cast<__half*>(out), scales, width);
  REQUIRE_LAUNCHED();
}

void quantize(int element_size, const void* in, void* out, float* scales, int rows, int width) {
  static const std::unordered_map<int, decltype(&quantize_as<float>)> by_size = {{2, quantize_as<__half>}, {4, quantize_as<float>}};
  by_size.at(element_size)(in, out, scales, rows * /*HOST-EDIT*/ 1, width);
}
