# To use kernkiln: make NVCC="kernkiln nvcc"
NVCC ?= nvcc
ARCHS = -gencode arch=compute_80,code=sm_80 -gencode arch=compute_90,code=sm_90
OBJECTS = advance.o energy.o main.o

particles: $(OBJECTS)
	$(NVCC) $(ARCHS) $^ -o $@

objects: $(OBJECTS)

%.o: %.cu particles.cuh
	$(NVCC) $(ARCHS) -O2 -c $< -o $@

clean:
	rm -f particles $(OBJECTS)

.PHONY: objects clean
