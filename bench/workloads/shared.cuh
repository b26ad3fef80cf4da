#pragma once
// HEADER-EDIT
#include <cuda_fp16.h>
#include <cuda_fp8.h>

#include <array>
#include <cstdio>
#include <functional>
#include <stdexcept>
#include <string>
#include <unordered_map>
#include <vector>

inline void require(cudaError_t status, int line) {
  if (status != cudaSuccess) throw std::runtime_error(std::to_string(line) + ": " + cudaGetErrorName(status));
}
#define REQUIRE_LAUNCHED() require(cudaPeekAtLastError(), __LINE__)

__device__ inline float warp_max(float value) {
  for (int lanes = 1; lanes < 32; lanes *= 2) value = fmaxf(value, __shfl_xor_sync(0xffffffff, value, lanes));
  return value;
}
