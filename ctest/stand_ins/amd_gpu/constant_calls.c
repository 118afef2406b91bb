/* Driver calls that change nothing in the simulation. The runtime needs each to exist. */
#include <hsakmttypes.h>

#define ANSWER(name, status)                                                                                 \
    HSAKMT_STATUS hsaKmt##name(void) {                                                                       \
        return HSAKMT_STATUS_##status;                                                                       \
    }

ANSWER(OpenKFD, SUCCESS)
ANSWER(CloseKFD, SUCCESS)
ANSWER(ReleaseSystemProperties, SUCCESS)
ANSWER(GetNodeCacheProperties, SUCCESS)
ANSWER(RuntimeDisable, SUCCESS)
ANSWER(SetEvent, SUCCESS)
ANSWER(SetMemoryPolicy, SUCCESS)
ANSWER(SetMemoryUserData, SUCCESS)
ANSWER(SetQueueCUMask, SUCCESS)
ANSWER(SetTrapHandler, SUCCESS)
ANSWER(SetXNACKMode, SUCCESS)
ANSWER(UpdateQueue, SUCCESS)
ANSWER(RegisterMemoryWithFlags, SUCCESS)
ANSWER(DeregisterMemory, SUCCESS)
ANSWER(AllocQueueGWS, SUCCESS)
ANSWER(RuntimeEnable, NOT_SUPPORTED)
ANSWER(GetTileConfig, NOT_SUPPORTED)
ANSWER(RegisterGraphicsHandleToNodes, NOT_SUPPORTED)
ANSWER(RegisterSharedHandle, NOT_SUPPORTED)
ANSWER(RegisterSharedHandleToNodes, NOT_SUPPORTED)
ANSWER(ShareMemory, NOT_SUPPORTED)
ANSWER(SVMGetAttr, NOT_SUPPORTED)
ANSWER(SVMSetAttr, NOT_SUPPORTED)
