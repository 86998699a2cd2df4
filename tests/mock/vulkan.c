/* A mock of the Vulkan loader, which lists H200s and then a CPU device.
 * MOCK_VENDOR, MOCK_DEVICE  the GPUs' PCI IDs
 * MOCK_ONE_CARD             every GPU in the list is the first GPU, seen through a different driver
 * MOCK_DOZEN                the first GPU is listed by Dozen, Mesa's Vulkan driver on top of Direct3D
 * MOCK_BARE                 the GPUs support only Vulkan 1.0, and so report no PCI address and no UUID */
#define LIBRARY "vulkan"
#include "mock.h"

enum { ID_PROPERTIES = 1000071004, DRIVER_PROPERTIES = 1000196000, PCI_BUS_INFO = 1000212000, COOPERATIVE_MATRIX = 1000506000 };

static unsigned card_of(void *device) { return (uintptr_t)device - 1; }
static int is_cpu(void *device) { return card_of(device) == cards(); }
static int is_bare(void *device) { return is_cpu(device) || setting("MOCK_BARE", 0); }

static int vkEnumerateInstanceVersion(uint32_t *version) { ENTER; *version = 1 << 22 | 4 << 12; return 0; }
static int vkCreateInstance(void *info, void *allocator, void **instance) { ENTER; *instance = (void *)1; return 0; }

static int vkEnumeratePhysicalDevices(void *instance, uint32_t *count, uintptr_t *devices) {
    ENTER;
    for (unsigned at = 0; devices && at < *count; at++) devices[at] = at + 1;
    *count = claimed(cards() + 1);
    return 0;
}

static int vkEnumerateDeviceExtensionProperties(void *device, void *layer, uint32_t *count, char (*names)[260]) {
    ENTER;
    *count = is_bare(device) ? 0 : 2;
    if (names && *count) strcpy(names[0], "VK_EXT_pci_bus_info"), strcpy(names[1], "VK_KHR_cooperative_matrix");
    return 0;
}

static int vkGetPhysicalDeviceProperties(void *device, char *out) {
    ENTER;
    U32(out, 0) = 1 << 22 | (is_bare(device) ? 0 : getenv("MOCK_DOZEN") ? 2 << 12 : 1 << 12), U32(out, 4) = 580u << 22 | 178 << 14 | 4 << 6;
    U32(out, 8) = is_cpu(device) ? 0x10005 : setting("MOCK_VENDOR", 0x10de);
    U32(out, 12) = setting("MOCK_DEVICE", 0x2335), U32(out, 16) = is_cpu(device) ? 4 : 2;
    put_name(out + 20, 256, is_cpu(device) ? "llvmpipe" : "Vulkan card");
    return 0;
}

static int vkGetPhysicalDeviceProperties2(void *device, void **out) {
    ENTER;
    char *extra = out[1];
    if (U32(extra, 0) == ID_PROPERTIES) memset(extra + 16, 0x70 + card_of(device), 16);
    if (U32(extra, 0) == DRIVER_PROPERTIES) U32(extra, 16) = card_of(device) ? 4 : 23;
    if (U32(extra, 0) == PCI_BUS_INFO) *(struct address *)(extra + 16) = address_of(setting("MOCK_ONE_CARD", 0) ? 0 : card_of(device));
    return 0;
}

static int vkGetPhysicalDeviceFeatures2(void *device, void **out) { ENTER; U32(out[1], 16) = U32(out[1], 0) == COOPERATIVE_MATRIX; return 0; }

static int vkGetPhysicalDeviceCooperativeMatrixPropertiesKHR(void *device, uint32_t *count, char *out) {
    ENTER;
    *count = 1;
    if (out) memcpy(out + 16, (uint32_t[]){32, 16, 8, 0, 3, 1, 5}, 28);
    return 0;
}

void *vkGetInstanceProcAddr(void *instance, const char *name) {
#define OFFER(function) if (!strcmp(name, #function)) return function
    OFFER(vkEnumerateInstanceVersion);
    OFFER(vkCreateInstance);
    OFFER(vkEnumeratePhysicalDevices);
    OFFER(vkEnumerateDeviceExtensionProperties);
    OFFER(vkGetPhysicalDeviceProperties);
    OFFER(vkGetPhysicalDeviceProperties2);
    OFFER(vkGetPhysicalDeviceFeatures2);
    OFFER(vkGetPhysicalDeviceCooperativeMatrixPropertiesKHR);
    return NULL;
}
