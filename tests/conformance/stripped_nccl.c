/* Just enough of a libnccl, built without debug information, for the emulator to refuse it. */
__attribute__((visibility("default"))) int ncclGetVersion(int *version);

int ncclGetVersion(int *version)
{
    *version = 29901;
    return 0;
}
