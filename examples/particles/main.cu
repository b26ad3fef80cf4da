#include "particles.cuh"

int main() {
  const int count = 1024;
  Particle* particles;
  check(cudaMalloc(&particles, count * sizeof(Particle)), "allocating");
  check(cudaMemset(particles, 0, count * sizeof(Particle)), "clearing");
  for (int step = 0; step < 100; step++) advance(particles, count, 0.01f);
  std::printf("energy after one second: %.0f\n", kinetic_energy(particles, count));
}
