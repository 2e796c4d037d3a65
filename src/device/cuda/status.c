/* The three libraries' status codes as errors. */
#include "device/cuda/card.h"

bool runtime_succeeded(cudaError_t status, const char *function, struct error *error)
{
    if (status == cudaSuccess)
        return true;
    /* Otherwise the next check for a failed launch would find an error that we have survived. */
    (void)cudaGetLastError();
    return fail(error, "%s: %s (CUDA error %d)%s", function, cudaGetErrorString(status),
                (int)status,
                status == cudaErrorNoKernelImageForDevice
                    ? "; build with this card's compute capability in CUDA_ARCHITECTURES"
                    : "");
}

bool blas_succeeded(cublasStatus_t status, const char *function, struct error *error)
{
    return status == CUBLAS_STATUS_SUCCESS || fail(error, "%s: %s (cuBLAS status %d)", function,
                                                   cublasGetStatusString(status), (int)status);
}

bool solver_succeeded(cusolverStatus_t status, const char *function, struct error *error)
{
    /* cuSOLVER has no function that names a status. */
    const char *cause = status == CUSOLVER_STATUS_ALLOC_FAILED       ? "out of memory"
                        : status == CUSOLVER_STATUS_EXECUTION_FAILED ? "a kernel did not run"
                                                                     : "failed";
    return status == CUSOLVER_STATUS_SUCCESS ||
           fail(error, "%s: %s (cuSOLVER status %d)", function, cause, (int)status);
}
