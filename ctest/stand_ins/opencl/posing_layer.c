/* A loader layer below clpmu that presents every device as an accelerator, for which there is no back end.
 * Launches are then timed by the runtime's own stamps. */
#include <CL/cl_layer.h>

static struct _cl_icd_dispatch table;
static const struct _cl_icd_dispatch *next;

static cl_int get_device_info(cl_device_id device, cl_device_info name, size_t size, void *value,
                              size_t *needed) {
    cl_int code = next->clGetDeviceInfo(device, name, size, value, needed);
    if (code == CL_SUCCESS && value && name == CL_DEVICE_TYPE)
        *(cl_device_type *)value = CL_DEVICE_TYPE_ACCELERATOR;
    if (code == CL_SUCCESS && value && name == CL_DEVICE_VENDOR_ID)
        *(cl_uint *)value = 0xffff;
    return code;
}

cl_int clGetLayerInfo(cl_layer_info name, size_t size, void *value, size_t *needed) {
    if (name != CL_LAYER_API_VERSION || size != sizeof(cl_layer_api_version) || needed)
        return CL_INVALID_VALUE;
    *(cl_layer_api_version *)value = CL_LAYER_API_VERSION_100;
    return CL_SUCCESS;
}

cl_int clInitLayer(cl_uint entries, const struct _cl_icd_dispatch *target, cl_uint *own_entries,
                   const struct _cl_icd_dispatch **own) {
    (void)entries;
    next = target;
    table.clGetDeviceInfo = get_device_info;
    *own_entries = sizeof table / sizeof(void *);
    *own = &table;
    return CL_SUCCESS;
}

cl_int clInitLayerWithProperties(cl_uint entries, const struct _cl_icd_dispatch *target, cl_uint *own_entries,
                                 const struct _cl_icd_dispatch **own, const cl_properties *properties) {
    (void)properties;
    return clInitLayer(entries, target, own_entries, own);
}
