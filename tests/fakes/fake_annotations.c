/* NVTX ranges for programs in Python. */
#include <nvtx3/nvToolsExt.h>

void fake_push_range(const char *name);
void fake_pop_range(void);

void fake_push_range(const char *name)
{
    nvtxRangePushA(name);
}

void fake_pop_range(void)
{
    nvtxRangePop();
}
