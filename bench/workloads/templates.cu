// Template-bound: Thrust's algorithms around one kernel.
#include "shared.cuh"

#include <thrust/count.h>
#include <thrust/device_vector.h>
#include <thrust/extrema.h>

__global__ void threshold(int* levels, int count) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  float limit = /*KERNEL-EDIT*/ 1.0f;
  // KERNEL-LINES
  if (i < count && levels[i] < limit) levels[i] = 0;
}

long peak_count(const std::vector<int>& samples) {
  thrust::device_vector<int> levels(samples);
  threshold<<<(levels.size() + 127) / 128, 128>>>(levels.data().get(), levels.size());
  REQUIRE_LAUNCHED();
  int peak = *thrust::max_element(levels.begin(), levels.end());
  return thrust::count(levels.begin(), levels.end(), peak) * /*HOST-EDIT*/ 1;
}
