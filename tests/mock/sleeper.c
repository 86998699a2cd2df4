/* What a library on Windows starts, where one on Linux forks. */
#include <windows.h>

int main(void) { Sleep(120000); }
