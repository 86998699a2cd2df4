/* The input from which tools/regenerate-bindings generates bindings.rs.
 * Only vkGetInstanceProcAddr is loaded as a symbol. All other functions are looked up through it. */
#include <vulkan/vulkan_core.h>

// keep: vkGetInstanceProcAddr PFN_vkEnumerateInstanceVersion PFN_vkEnumeratePhysicalDevices
// keep: PFN_vkEnumerateDeviceExtensionProperties PFN_vkGetPhysicalDevice(Properties|Features|MemoryProperties)2?
// keep: PFN_vkGetPhysicalDeviceCooperativeMatrixPropertiesKHR VkInstanceCreateInfo
// keep: VkPhysicalDevice(ID|Driver|Subgroup|SubgroupSizeControl|Maintenance3|Maintenance4)Properties
// keep: VkPhysicalDevice(PCIBusInfo|MemoryBudget)PropertiesEXT VkPhysicalDeviceCooperativeMatrixFeaturesKHR
// keep: VkPhysicalDevice(ShaderFloat16Int8|16BitStorage|8BitStorage|ShaderIntegerDotProduct)Features
