namespace millrace {

/// Never launched. It is compiled as the shipped stages are, so this library shows which GPUs those have code for.
__global__ void empty_kernel() {}

}  // namespace millrace
