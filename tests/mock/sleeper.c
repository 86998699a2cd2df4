/* The child process that a mock starts on Windows, instead of forking. */
#include <windows.h>

int main(void) { Sleep(120000); }
