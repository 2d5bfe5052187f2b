__global__ void nothing() {}

/* CUDA's words for what went wrong, or null. */
const char *launch_nothing() {
    nothing<<<1, 1>>>();
    cudaError_t status = cudaGetLastError();
    return status == cudaSuccess ? nullptr : cudaGetErrorString(status);
}
