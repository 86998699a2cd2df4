#include <linux/types.h> /* This is all that linux/kfd_ioctl.h needs from drm.h. */
