// Answers each line of "arch threads registers shared barriers" with the toolkit's own
// calculator, for the device that the line ends with: blocks and the resources that set them.
#include <cstdio>
#include <cuda_occupancy.h>

int main() {
  cudaOccDeviceProp device;
  cudaOccFuncAttributes kernel;
  cudaOccDeviceState state;
  int arch, threads;
  while (scanf("%d %d %d %zu %d %d %zu %zu %d", &arch, &threads, &kernel.numRegs, &kernel.sharedSizeBytes, &kernel.numBlockBarriers,
               &device.maxThreadsPerMultiprocessor, &device.sharedMemPerMultiprocessor, &device.sharedMemPerBlockOptin,
               &device.regsPerBlock) == 9) {
    device.computeMajor = arch / 10;
    device.computeMinor = arch % 10;
    device.maxThreadsPerBlock = kernel.maxThreadsPerBlock = 1024;
    device.regsPerMultiprocessor = 65536;
    device.warpSize = 32;
    device.sharedMemPerBlock = 48 * 1024;
    device.reservedSharedMemPerBlock = arch >= 80 ? 1024 : 0;
    device.numSms = 1;
    kernel.shmemLimitConfig = FUNC_SHMEM_LIMIT_OPTIN;
    cudaOccResult r;
    if (cudaOccMaxActiveBlocksPerMultiprocessor(&r, &device, &kernel, &state, threads, 0) != CUDA_OCC_SUCCESS) {
      puts("unknown");
      continue;
    }
    int n = r.activeBlocksPerMultiprocessor;
    printf("%d %s\n", n,
           n == r.blockLimitWarps ? "warps" : n == r.blockLimitBlocks ? "blocks" : n == r.blockLimitRegs ? "registers"
           : n == r.blockLimitSharedMem ? "shared" : "barriers");
  }
}
