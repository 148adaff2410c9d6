/* Built without debug information, this is as much of a libnccl as the emulator needs to refuse it.
 */
__attribute__((visibility("default"))) int ncclGetVersion(int *version);

int ncclGetVersion(int *version)
{
    *version = 29901;
    return 0;
}
