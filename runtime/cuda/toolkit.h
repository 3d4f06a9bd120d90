// Finding NVIDIA's libraries on disk. The search itself is public: frit_cuda_open_library.
#pragma once

// The path in an environment variable, or NULL if that is unset or empty.
const char *chosen_path(const char *variable);
