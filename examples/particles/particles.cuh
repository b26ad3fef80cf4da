#pragma once
#include <cstdio>
#include <cstdlib>
#include <string>
#include <vector>

struct Particle {
  float3 position, velocity;
};

inline void check(cudaError_t status, const std::string& doing) {
  if (status == cudaSuccess) return;
  std::fprintf(stderr, "%s: %s\n", doing.c_str(), cudaGetErrorString(status));
  std::exit(1);
}

void advance(Particle* particles, int count, float seconds);
float kinetic_energy(const Particle* particles, int count);
