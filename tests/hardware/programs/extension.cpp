#include <torch/library.h>

const char *launch_nothing();

static void launch() {
    const char *error = launch_nothing();
    TORCH_CHECK(!error, "CUDA error: ", error);
}

TORCH_LIBRARY(elsewhere, library) { library.def("launch", launch); }
