#include "particles.cuh"

__device__ float total;

__global__ void add_energy(const Particle* particles, int count) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i >= count) return;
  float3 v = particles[i].velocity;
  atomicAdd(&total, (v.x * v.x + v.y * v.y + v.z * v.z) / 2);
}

float kinetic_energy(const Particle* particles, int count) {
  float energy = 0;
  check(cudaMemcpyToSymbol(total, &energy, sizeof energy), "clearing the total");
  add_energy<<<(count + 255) / 256, 256>>>(particles, count);
  check(cudaMemcpyFromSymbol(&energy, total, sizeof energy), "reading the total");
  return energy;
}
