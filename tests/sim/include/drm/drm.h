#include <linux/types.h> /* all that linux/kfd_ioctl.h needs of it */
