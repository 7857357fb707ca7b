#include "profiler/nvidia/libraries.h"

#include "common/base.h"

#include <dlfcn.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

kw_cuda_api kw_cuda;
kw_nvml_api kw_nvml;
kw_cupti_api kw_cupti;

constexpr int OLDEST_CUPTI_MAJOR = 12;
constexpr int NEWEST_CUPTI_MAJOR = CUDA_VERSION / 1000 > 13 ? CUDA_VERSION / 1000 : 13;

static void *nvml_library, *cupti_library;

/* Fills `table`, a struct of function pointers in the order of `names`, with `substitute` for each
 * function that `library` lacks. Returns the name of the first of those, or NULL. */
static const char *load_functions(void *library, const char *const *names, size_t count,
                                  void *table, void (*substitute)(void))
{
    const char *missing_name = nullptr;
    for (size_t i = 0; i < count; i++) {
        void *function = dlsym(library, names[i]);
        memcpy((char *)table + i * sizeof function, function ? &function : (void *)&substitute,
               sizeof function);
        if (!function && !missing_name)
            missing_name = names[i];
    }
    return missing_name;
}

/* Returns NULL if dlopen fails, or if the library lacks one of `names`. */
static void *open_library(const char *soname, int flags, const char *const *names, size_t count,
                          void *table, kw_error *err)
{
    // NOLINTNEXTLINE(clang-analyzer-optin.taint.GenericTaint): as trusted as LD_LIBRARY_PATH
    void *library = dlopen(soname, RTLD_NOW | RTLD_LOCAL | flags);
    if (!library) {
        const char *cause = dlerror();
        kw_error_set(err, "%s", cause ? cause : "the library is not loaded");
        return nullptr;
    }
    const char *missing_name = load_functions(library, names, count, table, nullptr);
    if (!missing_name)
        return library;
    kw_error_set(err, "%s is too old: it lacks %s", soname, missing_name);
    return nullptr;
}

bool kw_cuda_open(kw_error *err)
{
    static const char *const names[] = {KW_CUDA_FUNCTIONS(KW_VENDOR_NAME)},
                             *const optional_names[] = {KW_CUDA_OPTIONAL_FUNCTIONS(KW_VENDOR_NAME)};
    void *library = open_library("libcuda.so.1", 0, names, KW_COUNT(names), &kw_cuda, err);
    if (!library)
        return kw_fail(err,
                       "%s; install NVIDIA's driver, or give this container the GPU (--gpus all)",
                       err->message);
    load_functions(library, optional_names, KW_COUNT(optional_names),
                   (void **)&kw_cuda + KW_COUNT(names), nullptr);
    return true;
}

/* It is called with the arguments of any NVML function, which the caller removes in every ABI that
 * CUDA supports. */
static nvmlReturn_t report_missing_function(void)
{
    return NVML_ERROR_FUNCTION_NOT_FOUND;
}

void kw_load_nvml_functions(const char *const *names, size_t count, void *table)
{
    load_functions(nvml_library, names, count, table, (void (*)(void))report_missing_function);
}

bool kw_nvml_open(kw_error *err)
{
    static const char *const names[] = {KW_NVML_FUNCTIONS(KW_VENDOR_NAME)},
                             *const optional_names[] = {KW_NVML_OPTIONAL_FUNCTIONS(KW_VENDOR_NAME)};
    nvml_library = open_library("libnvidia-ml.so.1", 0, names, KW_COUNT(names), &kw_nvml, err);
    if (!nvml_library)
        return kw_fail(err, "%s; install the NVML library that comes with NVIDIA's driver",
                       err->message);
    kw_load_nvml_functions(optional_names, KW_COUNT(optional_names),
                           (void **)&kw_nvml + KW_COUNT(names));
    const nvmlReturn_t result = kw_nvml.nvmlInit_v2();
    return result == NVML_SUCCESS ||
           kw_fail(err, "NVML does not start (%s); check that nvidia-smi works",
                   kw_nvml.nvmlErrorString(result));
}

static bool try_open_cupti_file(const char *path, int flags, kw_error *err)
{
    static const char *const names[] = {KW_CUPTI_FUNCTIONS(KW_VENDOR_NAME)},
                             *const optional_names[] = {
                                 KW_CUPTI_OPTIONAL_FUNCTIONS(KW_VENDOR_NAME)};
    cupti_library = open_library(path, flags, names, KW_COUNT(names), &kw_cupti, err);
    if (cupti_library)
        load_functions(cupti_library, optional_names, KW_COUNT(optional_names),
                       (void **)&kw_cupti + KW_COUNT(names), nullptr);
    return cupti_library != nullptr;
}

static bool try_open_cupti(int major, int flags, kw_error *err)
{
    char path[PATH_MAX];
    snprintf(path, sizeof path, "libcupti.so.%d", major);
    if (try_open_cupti_file(path, flags, err))
        return true;
    const char *directories = getenv(KW_ENV_CUPTI_PATH);
    for (size_t length; directories && *directories;
         directories += length + (directories[length] == ':')) {
        length = strcspn(directories, ":");
        snprintf(path, sizeof path, "%.*s/libcupti.so.%d", (int)length, directories, major);
        if (length && access(path, F_OK) == 0 && try_open_cupti_file(path, flags, err))
            return true;
    }
    return false;
}

typedef enum { PREFER_LOADED, PREFER_NEWEST } cupti_preference;

static bool select_cupti(cupti_preference preference, kw_error *err)
{
    if (cupti_library)
        return true;
    /* A CUPTI needs a driver of its own major version or a later one. */
    int newest_major = NEWEST_CUPTI_MAJOR, driver_version = 0;
    if (kw_cuda.cuDriverGetVersion && kw_cuda.cuDriverGetVersion(&driver_version) == CUDA_SUCCESS &&
        driver_version > 0 && driver_version / 1000 < newest_major)
        newest_major = driver_version / 1000;
    /* A second CUPTI in the process would make the program's own profiler fail. */
    kw_error cause = {.message = "the driver is too old"}, ignored;
    for (int major = newest_major; preference == PREFER_LOADED && major >= OLDEST_CUPTI_MAJOR;
         major--)
        if (try_open_cupti(major, RTLD_NOLOAD, &ignored))
            return true;
    for (int major = newest_major; major >= OLDEST_CUPTI_MAJOR; major--)
        if (try_open_cupti(major, 0, major == newest_major ? &cause : &ignored))
            return true;
    return kw_fail(err,
                   "no usable CUPTI for a driver of CUDA %d: %s; install CUPTI 12.6 Update 2 or "
                   "later, of no later major version than the driver, and add its directory to "
                   "LD_LIBRARY_PATH; with the Python package, run pip install 'kernwatt[cu%d]'",
                   newest_major, cause.message, newest_major);
}

bool kw_cupti_open_tracing(kw_error *err)
{
    return select_cupti(PREFER_LOADED, err);
}

/* libcupti opens these by an unversioned name, for which LD_LIBRARY_PATH can give another release's
 * files. The dynamic linker prefers a loaded library with that soname. */
static void load_perfworks_libraries(void)
{
    static const char *const sonames[] = {"libnvperf_host.so", "libnvperf_target.so"};
    Dl_info cupti_file;
    char directory[PATH_MAX], path[PATH_MAX + 32];
    if (!dladdr(dlsym(cupti_library, "cuptiSubscribe"), &cupti_file) ||
        !realpath(cupti_file.dli_fname, directory))
        return;
    *strrchr(directory, '/') = '\0';
    for (size_t i = 0; i < KW_COUNT(sonames); i++) {
        snprintf(path, sizeof path, "%s/%s", directory, sonames[i]);
        dlopen(path, RTLD_LAZY | RTLD_LOCAL);
    }
}

bool kw_cupti_open(kw_error *err)
{
    /* With driver 580, the range profiler of CUPTI 12.8 counts no launch, and that of 13.0 does. */
    if (!select_cupti(PREFER_NEWEST, err))
        return false;
    load_perfworks_libraries();
    return true;
}

int kw_get_cupti_version(void)
{
    uint32_t api_version = 0;
    if (!kw_cupti.cuptiGetVersion || kw_cupti.cuptiGetVersion(&api_version) != CUPTI_SUCCESS)
        return 0;
    if (api_version >= 130000) /* major * 10000 + minor * 100 + patch */
        return (int)(api_version / 10000 * 1000 + api_version / 100 % 100 * 10);
    /* CUDA 12 numbers its APIs consecutively (cupti_version.h). */
    return api_version >= 27 ? 12090 : api_version >= 26 ? 12080 : api_version >= 24 ? 12060 : 0;
}

bool kw_get_cuda_uuid(int ordinal, char uuid[KW_UUID_BYTES])
{
    CUuuid id;
    if (kw_cuda.cuDeviceGetUuid_v2(&id, ordinal) != CUDA_SUCCESS)
        return false;
    char *end = stpcpy(uuid, "GPU");
    for (int i = 0; i < 16; i++) {
        const bool dash = i == 0 || i == 4 || i == 6 || i == 8 || i == 10;
        end += sprintf(end, dash ? "-%02x" : "%02x", (unsigned char)id.bytes[i]);
    }
    return true;
}

bool kw_cupti_check(CUptiResult result, const char *call, kw_error *err)
{
    static const struct {
        CUptiResult result;
        const char *cause;
    } causes[] = {
        {CUPTI_ERROR_INSUFFICIENT_PRIVILEGES,
         "no permission to read GPU counters; run as root or with CAP_SYS_ADMIN, or have an "
         "administrator load the nvidia module with NVreg_RestrictProfilingToAdminUsers=0"},
        {CUPTI_ERROR_VIRTUALIZED_DEVICE_INSUFFICIENT_PRIVILEGES,
         "no permission to read counters on this virtual GPU; have profiling enabled for the VM"},
        {CUPTI_ERROR_HARDWARE_BUSY,
         "another tool holds the GPU's counters; end it (for DCGM: dcgmi profile --pause)"},
        /* CUPTI_ERROR_MIG_DEVICE_NOT_SUPPORTED, which the headers of 12.6 lack */
        {(CUptiResult)43, "a MIG slice has no counters; use a whole GPU"},
        {CUPTI_ERROR_NOT_SUPPORTED,
         "this GPU or driver cannot do it; sampling needs a Turing or later chip"},
    };
    if (result == CUPTI_SUCCESS)
        return true;
    const char *name = "an unknown error";
    kw_cupti.cuptiGetResultString(result, &name);
    for (size_t i = 0; i < KW_COUNT(causes); i++)
        if (causes[i].result == result)
            return kw_fail(err, "%s (%s: %s)", causes[i].cause, call, name);
    return kw_fail(err,
                   "%s failed with %s; check that no other profiler is running, and that the "
                   "driver supports CUDA %d",
                   call, name,
                   (kw_get_cupti_version() ? kw_get_cupti_version() : CUDA_VERSION) / 1000);
}
