// Arithmetic that a fast-math flag would compile differently.
__global__ void probe(float *x) { x[0] = x[1] * x[2] + x[3] / x[4]; }
