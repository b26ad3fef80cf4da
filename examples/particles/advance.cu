#include "particles.cuh"

__global__ void fall(Particle* particles, int count, float seconds) {
  const float gravity = 9.81f;
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i >= count) return;
  Particle& p = particles[i];
  p.velocity.z -= gravity * seconds;
  p.position.z += p.velocity.z * seconds;
}

void advance(Particle* particles, int count, float seconds) {
  fall<<<(count + 255) / 256, 256>>>(particles, count, seconds);
  check(cudaGetLastError(), "advancing");
}
